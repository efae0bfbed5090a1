"""A check's results, cut down to what a frame, a row or a prompt may hold."""

from collections.abc import Iterable, Sequence
from itertools import islice

from app.core.comparison.difference import Difference
from app.core.comparison.pairing import failed, label, passed, tests_of
from app.core.evidence import CheckResult, Failure, TestCounts, TestSummary
from app.core.test_results import CheckRun, TestResult
from app.core.text import clip

MAX_NAMES = 20
MAX_FAILURES = 10
MESSAGE_CHARS = 600


def failures_of(tests: Iterable[TestResult]) -> tuple[Failure, ...]:
    return tuple(Failure(label(it), clip(it.message, MESSAGE_CHARS)) for it in islice(tests, MAX_FAILURES))


def on_its_own(run: CheckRun, guard: bool = False) -> CheckResult:
    """The result of a run that is compared with no other, such as the baseline's."""
    summary = None
    if run.reports:
        tests = tests_of(run)
        counts = TestCounts(*_totals(tests))
        summary = TestSummary(counts, failures=failures_of(filter(failed, tests)), text=_in_words(counts))
    return CheckResult(run.command, run.exit_code, run.output, guard, summary)


def summarise(
    difference: Difference, missing: Sequence[TestResult], unfixed: Sequence[TestResult], proving: int | None
) -> TestSummary | None:
    """`unfixed` are old failures that pass only as the work changed them."""
    if not (difference.now.reports or missing):
        return None
    names = {(test.file, test.name) for test in unfixed}
    fixed = [test for test in difference.fixed if (test.file, test.name) not in names]
    old = list({(it.file, it.name): it for it in (*unfixed, *difference.still_failing)}.values())
    broken, new = difference.broken, difference.new
    totals = _totals(tests_of(difference.now))
    counts = TestCounts(*totals, len(fixed), len(broken), len(old), len(missing), len(new), proving)
    return TestSummary(
        counts,
        fixed=_names(fixed),
        broken=_names(broken),
        still_failing=_names(old),
        missing=_names(missing),
        new=_names(new),
        failures=failures_of((*broken, *filter(failed, new), *difference.still_failing)),
        text=_in_words(counts, sum(map(failed, new))),
    )


def _names(tests: Sequence[TestResult]) -> tuple[str, ...]:
    return tuple(map(label, tests[:MAX_NAMES]))


def _totals(tests: Sequence[TestResult]) -> tuple[int, int, int]:
    passes, fails = sum(map(passed, tests)), sum(map(failed, tests))
    return passes, fails, len(tests) - passes - fails


def _in_words(counts: TestCounts, new_failing: int = 0) -> str:
    """Such as "2 fixed, 5 new (4 fail without the change), 3 still failing"."""
    if new_failing > 0:
        about_new = f" ({new_failing:,} failing)"
    elif counts.proving is None:
        about_new = ""
    elif counts.proving:
        about_new = f" ({counts.proving:,} fail{'s' * (counts.proving == 1)} without the change)"
    else:
        about_new = " (none fails without the change)"
    changes = (
        (counts.broken, "broken"),
        (counts.missing, "missing or skipped"),
        (counts.fixed, "fixed"),
        (counts.new, f"new{about_new}"),
        (counts.still_failing, "still failing"),
    )
    totals = ((counts.failed, "failed"), (counts.passed, "passed"), (counts.skipped, "skipped"))
    for parts in (changes, totals):
        if text := ", ".join(f"{number:,} {words}" for number, words in parts if number):
            return text
    return "no test ran"
