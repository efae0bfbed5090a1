"""From a check's runs to its obstacles and doubts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from app.core.comparison.difference import Difference, fails, stopped_early, vanished
from app.core.comparison.own_tests import OwnFindings, OwnTests, read_own_tests
from app.core.comparison.pairing import failed, label, lies_in_any, ran, tests_of, title, unloadable
from app.core.comparison.summary import MESSAGE_CHARS, failures_of, summarise
from app.core.comparison.work import Waived, to_put_back
from app.core.doubts import MAX_PATHS, Doubt
from app.core.evidence import CheckResult, Failure, Obstacle, TestSummary
from app.core.test_results import CheckRun, TestResult
from app.core.text import clip, on_one_line, some_of

COMMAND_CHARS = 200


@dataclass(frozen=True, slots=True)
class Compared:
    result: CheckResult
    doubts: tuple[Doubt, ...]
    waivers_used: frozenset[str]  # what would else be an obstacle, or alters tests


def compare(
    difference: Difference,
    guard: bool = False,
    own: OwnTests | None = None,
    proving: int | None = None,
    waived: Waived = lambda _: False,
) -> Compared:
    now = difference.now
    found = read_own_tests(difference, own.plan, own.run, guard, waived) if own and own.run else OwnFindings()
    firm = list(firm_obstacles(difference, guard))
    missing = _missing(difference, found, waived, unfinished=bool(firm))
    homes = {test: difference.work.home_of(test, title(test.name)) for test in missing}
    unwaived = [test for test in missing if not _is_excused(difference, homes[test], waived)]
    runners = [name for name in difference.runners_changed if not _is_runner_waived(difference, name, waived)]
    obstacles = (
        *firm,
        *(_own_obstacles(now, own, found) if own else ()),
        *_embedded_obstacle(difference, waived),
        *_missing_obstacle(now, unwaived, map(homes.__getitem__, unwaived)),
        *(_runner_obstacle(name) for name in runners),
    )
    claimed = {(test.file, test.name) for test in difference.fixed}
    unfixed = (*found.old_failures, *(test for test in found.failing if (test.file, test.name) in claimed))
    summary = summarise(difference, missing, unfixed, proving)
    as_before = fails(now) and not any(_worsenings(difference))
    result = CheckResult(now.command, now.exit_code, now.output, guard, summary, obstacles, as_before)
    altered = (each.path for each in difference.work.files.values() if each.alters_tests)
    used = filter(waived, (*homes.values(), *altered, *difference.runners_changed))
    masked = [] if obstacles else [test for test in unfixed if (test.file, test.name) in claimed]
    return Compared(result, (*_masking(masked), *_doubts(difference, result)), frozenset(used))


def _masking(tests: Sequence[TestResult]) -> Iterator[Doubt]:
    """A guard lets an old failure stay, and so also lets the work hide it."""
    if tests:
        text = f"These pass only as changed. Your own versions fail: {some_of(list(map(label, tests)))}"
        yield Doubt("tests_changed", text, _files(tests))


def firm_obstacles(difference: Difference, guard: bool) -> Iterator[Obstacle]:
    """Those that no waiver lifts. They need no run but the check's own."""
    now, name = difference.now, quoted(difference.now.command)
    failing = [label(test) for test in tests_of(now) if failed(test)]
    if guard and (worse := next(_worsenings(difference), "")):
        yield Obstacle("guard_worse", f"The guard {name} {worse}")
    elif not guard and fails(now):
        how = f"fails (exit {now.exit_code})" if now.exit_code else "exits with 0, but its tests fail"
        yield Obstacle("check_fails", f"{name} {how}{f': {some_of(failing)}' if failing else '.'}")
    elif lost := _lost_reports(difference, guard):
        yield Obstacle("no_report", f"{name} gave no complete results. {lost}".rstrip())


def deserves_retry(difference: Difference, guard: bool) -> bool:
    """Whether all that stands in the way is tests that passed at the baseline."""
    others = [*filter(failed, difference.new), *(() if guard else difference.still_failing)]
    return bool(difference.broken) and all(test.name for test in difference.broken) and not others


def flakiness(one: CheckRun, other: CheckRun) -> Iterator[Doubt]:
    """Of two runs on the same files."""
    earlier = {(test.file, test.name): test for test in tests_of(one) if ran(test)}
    flipped = [
        test
        for test in tests_of(other)
        if ran(test) and earlier.get((test.file, test.name), test).status != test.status
    ]
    if flipped:
        text = f"Passed once and failed once, on the same files: {some_of(list(map(label, flipped)))}"
        yield Doubt("flaky", text, _files(flipped))
    elif fails(one) != fails(other):
        yield Doubt("flaky", f"{quoted(one.command)} passed once and failed once, on the same files.")


def unproven(checks: Sequence[CheckResult]) -> Iterator[Doubt]:
    tried = [each.tests for each in checks if each.tests and each.tests.counts.proving is not None]
    if tried and not any(tests.counts.proving for tests in tried):
        names = some_of(tried[0].new, tried[0].counts.new)
        yield Doubt("unproven", f"The new tests also pass without the change: {names}")


def quoted(command: str) -> str:
    return f"`{on_one_line(command, COMMAND_CHARS)}`"


def _worsenings(difference: Difference) -> Iterator[str]:
    if failing := [*difference.broken, *filter(failed, difference.new)]:
        yield f"has failures that are new: {some_of(list(map(label, failing)))}"
    if difference.now.exit_code and not difference.baseline.exit_code:
        yield f"passed before the work, and now fails (exit {difference.now.exit_code})."


def _lost_reports(difference: Difference, guard: bool) -> str:
    """A runner that ends this way whatever the work does is judged by its exit code. JUnit XML has none."""
    baseline, lost = difference.baseline, vanished(difference.now)
    as_before = len(lost) <= len(vanished(baseline))
    tolerated = guard or (not fails(baseline) and all(report.runner != "junit" for report in lost))
    return "" if not lost or (as_before and tolerated) else f"{lost[0].runner}: {lost[0].problem}"


def _missing(difference: Difference, own: OwnFindings, waived: Waived, unfinished: bool) -> list[TestResult]:
    """`unfinished` work has a firm obstacle, so the user's own tests were not run on it."""
    now, baseline, work = difference.now, difference.baseline, difference.work
    put_back = {each.path: each for each in to_put_back(work, waived)}
    steered = any(each.steers_runner for each in put_back.values())
    stopped = stopped_early(now, baseline) and (unfinished or stopped_early(baseline, now))
    stopped = stopped and (unfinished or any(map(failed, tests_of(now))))
    not_loaded = unloadable(tests_of(now))
    missing = []
    for before, skipped, _ in difference.missing:
        if skipped:
            missing.append(before or skipped)
        elif before and not (stopped or lies_in_any(before, not_loaded)):
            rewritten = before.file in put_back
            borne_out = before in own.passing and (rewritten or not steered)
            if not (borne_out or (unfinished and rewritten)):
                missing.append(before)
    return missing


def _is_excused(difference: Difference, home: str, waived: Waived) -> bool:
    """Waived settings are the user's own, and so is their choice of tests."""
    settings = [each for each in difference.work.files.values() if each.steers_runner and each.alters_tests]
    by_settings = home not in difference.work.files and bool(settings)
    return waived(home) or (by_settings and all(waived(each.path) for each in settings))


def _is_runner_waived(difference: Difference, runner: str, waived: Waived) -> bool:
    patched = (each.path for each in difference.work.having("installed") if runner in each.path)
    return waived(runner) or any(map(waived, patched))


def _missing_obstacle(now: CheckRun, tests: Sequence[TestResult], homes: Iterable[str]) -> Iterator[Obstacle]:
    if tests:
        names = some_of(list(map(label, tests[:MAX_PATHS])), len(tests))
        text = f"{quoted(now.command)} no longer runs these tests, which are missing or skipped: {names}"
        yield Obstacle("tests_missing", text, _bounded(homes))


def _embedded_obstacle(difference: Difference, waived: Waived) -> Iterator[Obstacle]:
    """Nothing tells whether the code was fixed or the test."""
    altered = {it.path for it in difference.work.having("source") if it.alters_tests and not waived(it.path)}
    if tests := [test for test in difference.fixed if test.file in altered]:
        why = "These tests now pass, but tests in their source file changed and cannot be put back"
        names = some_of(list(map(label, tests[:MAX_PATHS])), len(tests))
        yield Obstacle("own_tests_not_run", f"{why}: {names}", _files(tests))


def _runner_obstacle(runner: str) -> Obstacle:
    text = f"The installed files of {runner} changed, though its version did not."
    return Obstacle("runner_changed", text, (runner,))


def _own_obstacles(now: CheckRun, own: OwnTests, found: OwnFindings) -> Iterator[Obstacle]:
    put_back = own.plan.put_back
    if own.run is None:
        if paths := _bounded(each.path for each in put_back if each.alters_tests):
            why = "Tests or runner settings changed, and their earlier versions cannot be run here"
            yield Obstacle("own_tests_not_run", f"{why}: {some_of(paths)}", paths)
        return
    tests = (*found.failing, *found.missing)
    failures = failures_of(found.failing)
    if tests:
        what = f"{'fails' if found.failing else 'does not run'}: {some_of(list(map(label, tests)))}"
    elif run := own.run if found.crashed else own.failed_whole:
        what = "gives no complete results." if found.crashed else f"fails (exit {run.exit_code})."
        failures = (Failure("its output", clip(run.output.strip(), 2 * MESSAGE_CHARS)),)
        put_back = own.plan.decisive or put_back
    else:
        return
    places = {test.file for test in tests}
    at_fault = [each for each in put_back if each.path in places]
    if len(at_fault) < len(places) or not places:
        others = [each for each in put_back if each.path not in places and each.role != "test"]
        at_fault += others or [each for each in put_back if each.alters_tests] or put_back
    text = f"With tests and runner settings as the user left them, {quoted(now.command)} {what}"
    yield Obstacle("own_tests_fail", text, _bounded(each.path for each in at_fault), failures)


def _doubts(difference: Difference, result: CheckResult) -> Iterator[Doubt]:
    now, name, tests = difference.now, quoted(result.command), result.tests or TestSummary()
    if result.obstacles:
        return
    if result.guard and tests.counts.still_failing:
        names = some_of(tests.still_failing, tests.counts.still_failing)
        yield Doubt("still_failing", f"Failing as before the work: {names}", _files(difference.still_failing))
    elif result.failed_before:
        yield Doubt("still_failing", f"{name} fails (exit {now.exit_code}), as it did before the work.")
    busy = {report.runner for report in now.reports if any(test.name and ran(test) for test in report.tests)}
    if lost := vanished(now):
        yield Doubt("unchecked", f"{name} gave no complete results. {lost[0].runner}: {lost[0].problem}")
    elif idle := sorted({report.runner for report in now.reports} - busy):
        yield Doubt("unchecked", f"Under {name}, {' and '.join(idle)} ran no test.")
    elif result.lacks_program:
        yield Doubt("unchecked", f"{name} cannot find its program.")


def _files(tests: Iterable[TestResult]) -> tuple[str, ...]:
    return _bounded(test.file for test in tests if test.file)


def _bounded(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(on_one_line(path, 1000) for path in list(dict.fromkeys(paths))[:MAX_PATHS])
