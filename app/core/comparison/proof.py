"""The run of the new tests on the old code. Those that fail there are the work's proof."""

from app.core.comparison.difference import Difference
from app.core.comparison.pairing import failed, lies_in_any, pair_up, passed, tests_of, unloadable
from app.core.comparison.work import Work
from app.core.test_results import CheckRun, TestResult


def tests_to_prove(difference: Difference) -> list[TestResult]:
    """The new tests that pass. One inside a source file goes with the source, so it cannot be tried."""
    work = difference.work
    if not work.having("test", "support"):
        return []
    in_source = {each.path for each in work.having("source")}
    return [test for test in difference.new if passed(test) and test.file not in in_source]


def count_proving(new: list[TestResult], on_old_code: CheckRun, work: Work) -> int | None:
    """How many fail on the old code, if only because they cannot be loaded. None if that is not known."""
    tests = tests_of(on_old_code)
    if not tests:
        return len(new) if on_old_code.exit_code else None
    not_loaded = unloadable(tests)
    results = [(test, there) for test, there, _ in pair_up(new, tests, work.old_text) if test]
    proving = sum(failed(there) if there else lies_in_any(test, not_loaded) for test, there in results)
    return proving if proving or all(passed(there) for _, there in results) else None
