"""The run of the user's own tests on the new code: what it must cover, and what it showed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from app.core.comparison.difference import Difference, fails, stopped_early, vanished
from app.core.comparison.pairing import (
    failed,
    lies_in,
    lies_in_any,
    pair_up,
    passed,
    ran,
    tests_of,
    unloadable,
)
from app.core.comparison.roles import names
from app.core.comparison.work import ChangedFile, Waived, to_put_back
from app.core.test_results import CheckRun, TestResult

# A new project's check cannot start without one of these, and none of them outranks another file.
_ENTRY_POINTS = ("Makefile", "justfile", "package.json", "Cargo.toml")
_NO_FIXTURE = re.compile(r"fixture '\w+' not found")


@dataclass(frozen=True, slots=True)
class OwnTestsPlan:
    put_back: tuple[ChangedFile, ...]
    files: frozenset[str] | None  # the test files to run; None for the whole check
    # What decides more than results by test can show. With only these put back, the check must still exit 0.
    decisive: tuple[ChangedFile, ...] = ()


@dataclass(frozen=True, slots=True)
class OwnTests:
    plan: OwnTestsPlan
    run: CheckRun | None  # None if the sandbox cannot make it
    failed_whole: CheckRun | None = None  # a run whose exit code counts against the work


@dataclass(frozen=True, slots=True)
class OwnFindings:
    failing: tuple[TestResult, ...] = ()  # those that are obstacles
    missing: tuple[TestResult, ...] = ()
    old_failures: tuple[TestResult, ...] = ()  # a guard's, which only their changed versions pass
    passing: frozenset[TestResult] = frozenset()  # as the baseline lists them
    crashed: bool = False

    @property
    def against(self) -> bool:
        return bool(self.failing or self.missing or self.crashed)


def plan_own_tests(difference: Difference, waived: Waived) -> OwnTestsPlan | None:
    """None if the check's own run has shown all there is to see."""
    command, by_test = difference.now.command, bool(tests_of(difference.now))
    # A check that failed, and tells no more, may have been waiting for the tests that the work added.
    awaited = not by_test and fails(difference.baseline)
    was_unfounded = fails(difference.baseline) and not tests_of(difference.baseline)

    def stays(file: ChangedFile) -> bool:
        if file.change != "added":
            return False
        if file.role == "test":
            return awaited or names(command, file.path)
        return was_unfounded and file.path.rpartition("/")[2] in _ENTRY_POINTS

    put_back = tuple(each for each in to_put_back(difference.work, waived) if not stays(each))
    if not by_test:
        alters = any((each.role, each.change) != ("test", "added") for each in put_back)
        return OwnTestsPlan(put_back, None, put_back) if alters else None
    decisive = tuple(
        each for each in put_back if (each.steers_runner and each.alters_tests) or _is_script(each)
    )
    if decisive or any(each.role != "test" for each in put_back):
        return OwnTestsPlan(put_back, None, decisive)
    files = {each.path for each in put_back if each.change != "added"}
    files |= {test.file for test in difference.fixed if not waived(test.file)}
    if not (put_back and files):
        return None
    return OwnTestsPlan(put_back, None if "" in files else frozenset(files))


def with_new_fixtures(plan: OwnTestsPlan, run: CheckRun) -> OwnTestsPlan | None:
    """If old tests were waiting for a fixture, the files that merely add some stay in place."""
    kept = tuple(each for each in plan.put_back if each.role != "setup" or each.alters_tests)
    wanted = any(_NO_FIXTURE.search(test.message) for test in tests_of(run))
    return replace(plan, put_back=kept) if wanted and kept != plan.put_back else None


def read_own_tests(
    difference: Difference, plan: OwnTestsPlan, run: CheckRun, guard: bool, waived: Waived
) -> OwnFindings:
    """Only the baseline's tests count."""
    work, baseline = difference.work, tests_of(difference.baseline)
    tests = tests_of(run)
    covered = None if plan.files is None else plan.files | {test.file for test in tests}
    expected = [test for test in baseline if covered is None or test.file in covered]
    pairs = pair_up(expected, tests, work.old_text)
    not_loaded = unloadable(tests)
    # A run for some files starts fewer runners, so only the runners' own word tells that it stopped.
    cut = stopped_early(run, run if plan.files else difference.baseline)
    cut = cut and any(map(failed, tests))
    gone_already = {id(pair.before) for pair in difference.missing}
    failing, missing, old_failures = list[TestResult](), list[TestResult](), list[TestResult]()
    for before, now, has_kin in pairs:
        test = before or now
        if test is None or waived(test.file) or work.added(test.file):
            continue
        if now and failed(now):
            if before or not now.name or difference.unreached(now):
                was_sound = passed(before) if before else _had_passes(now, baseline)
                (failing if was_sound or not guard else old_failures).append(now)
        elif before and before.name and ran(before) and not ran(now):
            unrun = not now and (cut or lies_in_any(before, not_loaded))
            if not (unrun or (has_kin and passed(before)) or id(before) in gone_already):
                missing.append(before)
    passing = {before for before, now, _ in pairs if before and passed(now)}
    passing |= {
        place
        for place in expected
        if not place.name
        and place.file not in not_loaded
        and _all_pass([test for test in tests if lies_in(test, place.file)])
    }
    crashed = len(vanished(run)) > len(vanished(difference.now))
    return OwnFindings(tuple(failing), tuple(missing), tuple(old_failures), frozenset(passing), crashed)


def _had_passes(test: TestResult, baseline: Sequence[TestResult]) -> bool:
    """Whether this is a file that no longer loads, and had passing tests."""
    return not test.name and any(passed(each) and lies_in(each, test.file) for each in baseline)


def _all_pass(tests: Sequence[TestResult]) -> bool:
    return any(map(passed, tests)) and not any(map(failed, tests))


def _is_script(file: ChangedFile) -> bool:
    """A test that no runner reports on."""
    return file.change != "added" and file.path.endswith((".sh", ".bash", ".bats"))
