"""How the user's edits join a baseline while the folder also holds unapproved work."""

from dataclasses import replace

from app.core.comparison.pairing import tests_of
from app.core.comparison.work import Work
from app.core.test_results import CheckRun, RunnerReport, TestResult


def with_users_edits(baseline: CheckRun, worked: CheckRun | None, fresh: CheckRun, work: Work) -> CheckRun:
    """The baseline, changed only where the user's edits changed a result.

    `worked` is the run after the work and before the edits, and `fresh` the one after both. Without `worked`
    nothing tells the user's doing from the work's, so every earlier result is kept.
    """
    if not work.files:
        return fresh
    old, now = _by_name(baseline), _by_name(fresh)
    if worked is None:
        added = [test for key, test in now.items() if key not in old and test.file not in work.files]
        return _with_tests(
            baseline, baseline, [*old.values(), *(it for it in added if it.status != "failed")]
        )
    between, tests = _by_name(worked), []
    for key in {**old, **now}:
        before, middle, last = (_status(each.get(key)) for each in (old, between, now))
        removed_by_user = middle and not last
        if test := now.get(key) if before == middle or removed_by_user else old.get(key):
            tests.append(test)
    unaffected = bool(baseline.exit_code) == bool(worked.exit_code)
    same_runners = _installed(baseline) == _installed(worked)
    return _with_tests(fresh if unaffected else baseline, fresh if same_runners else baseline, tests)


def _by_name(run: CheckRun) -> dict[tuple[str, str], TestResult]:
    return {(test.file, test.name): test for test in tests_of(run)}


def _status(test: TestResult | None) -> str | None:
    return test.status if test else None


def _installed(run: CheckRun) -> list[tuple[str, str, str]]:
    return [(report.runner, report.version, report.installed) for report in run.reports]


def _with_tests(ending: CheckRun, runners: CheckRun, tests: list[TestResult]) -> CheckRun:
    """One run's exit code and another's runners. Which runner reported a test makes no difference."""
    reports = [replace(report, tests=()) for report in runners.reports]
    if tests:
        reports[:1] = [replace(reports[0] if reports else RunnerReport("unknown"), tests=tuple(tests))]
    return replace(ending, reports=tuple(reports))
