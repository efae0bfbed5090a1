"""What a check costs beyond its bare command. The tests are empty, so the runner has the least to do."""

import resource
import statistics
import tempfile
from pathlib import Path

from tests.integration.checks.bench import Bench, statuses
from tests.integration.checks.projects import CARGO, GO, JEST, NODE_TEST, PYTEST, UNITTEST, VITEST
from tests.support.toolchains import add_node_modules, environment

TESTS = 1000
IN_JAVASCRIPT = "it('number N', () => {});"
ADDED_TESTS = (
    (PYTEST, "def test_N(): pass"),
    (UNITTEST, "    def test_N(self): pass"),
    (NODE_TEST, IN_JAVASCRIPT),
    (JEST, IN_JAVASCRIPT),
    (VITEST, IN_JAVASCRIPT),
    (GO, "func TestN(t *testing.T) {}"),
    (CARGO, "#[test] fn test_N() {}"),
)


def readers(_, repeats):
    for sample, test in ADDED_TESTS:
        with tempfile.TemporaryDirectory() as folder:
            yield f"{sample.runner}, CPU ms", _compare(Bench(Path(folder)), sample, test, repeats)


def _compare(bench, sample, test, repeats):
    added = "".join(f"{test.replace('N', str(number))}\n" for number in range(TESTS))
    bench.write(sample.files | {sample.second: sample.files[sample.second] + added})
    bench.env = environment(*sample.toolchains) | {"GOFLAGS": "-count=1"}
    if sample in (JEST, VITEST):
        add_node_modules(bench.root, sample.runner)

    def check():
        assert len(statuses(bench.check(sample.command, sandbox=False))) > TESTS

    def bare():
        bench.bare(sample.command)

    check()  # fills the caches
    pairs = [(_cpu_ms(bare), _cpu_ms(check)) for _ in range(repeats)]
    extra = [checked - alone for alone, checked in pairs]
    bare_ms = statistics.median(alone for alone, _ in pairs)
    return f"bare {bare_ms:.0f}, added {statistics.median(extra):.0f} ({min(extra):.0f} to {max(extra):.0f})"


def _cpu_ms(action):
    def used():
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    before = used()
    action()
    return 1000 * (used() - before)
