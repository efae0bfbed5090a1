"""How one run of a check differs from the baseline's, test by test."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from app.core.comparison.pairing import (
    Pair,
    failed,
    lies_in,
    lies_in_any,
    pair_up,
    passed,
    ran,
    tests_of,
    title,
    unloadable,
)
from app.core.comparison.roles import holds_tests
from app.core.comparison.work import Work
from app.core.test_results import CheckRun, RunnerReport, TestResult


def fails(run: CheckRun) -> bool:
    return run.exit_code != 0 or any(map(failed, tests_of(run)))


def vanished(run: CheckRun) -> list[RunnerReport]:
    return [report for report in run.reports if report.ending == "vanished"]


def stopped_early(run: CheckRun, fuller: CheckRun) -> bool:
    """A failure kept it from tests that the other run may have reached, as in `pytest -x` or `a && b`."""
    said_so = any(report.ending != "complete" for report in run.reports)
    return fails(run) and (said_so or len(run.reports) < len(fuller.reports))


@dataclass(frozen=True)
class Difference:
    baseline: CheckRun
    now: CheckRun
    work: Work

    @cached_property
    def pairs(self) -> list[Pair]:
        return pair_up(tests_of(self.baseline), tests_of(self.now), self.work.old_text)

    @cached_property
    def broken(self) -> list[TestResult]:
        """Failing, and neither failing at the baseline nor new. A file that no longer loads is one."""
        return [
            now
            for before, now, _ in self.pairs
            if now and failed(now) and not failed(before) and (before or self._used_to_load(now))
        ]

    @cached_property
    def new(self) -> list[TestResult]:
        """A test that only moved to another file is not new."""
        moved = {before.name for before, now, _ in self.pairs if before and not now and before.name}
        return [
            now
            for before, now, _ in self.pairs
            if now and not before and self._is_new(now) and (failed(now) or now.name not in moved)
        ]

    @cached_property
    def still_failing(self) -> list[TestResult]:
        """A failing test that the baseline's run never reached counts as an old failure."""
        own = set(map(id, (*self.broken, *self.new)))
        return [now for _, now, _ in self.pairs if now and failed(now) and id(now) not in own]

    @cached_property
    def fixed(self) -> list[TestResult]:
        return [
            now
            for before, now, _ in self.pairs
            if now and passed(now) and (failed(before) if before else self._could_not_load(now))
        ]

    @cached_property
    def missing(self) -> list[Pair]:
        """Tests that ran at the baseline, and are now gone or skipped."""
        return [pair for pair in self.pairs if self._went_missing(pair)]

    @cached_property
    def runners_changed(self) -> list[str]:
        """Those whose installed files differ though their version does not."""
        before, now = _installations(self.baseline.reports), _installations(self.now.reports)
        return sorted({key[0] for key in before.keys() & now.keys() if now[key] - before[key]})

    def unreached(self, test: TestResult) -> bool:
        """Whether the baseline's run may have stopped before this test, which it does not list."""
        return self._baseline_stopped_early or lies_in_any(test, self._unloadable)

    def _is_new(self, test: TestResult) -> bool:
        if self.work.added(test.file):
            return True
        if not test.name:
            return False
        if not self.unreached(test):
            return True
        return test.file in self.work.files and title(test.name) not in self.work.old_text(test.file)

    def _used_to_load(self, test: TestResult) -> bool:
        if test.name or self.work.added(test.file):
            return False
        return test.file in self._loaded_files or not self.unreached(test)

    def _could_not_load(self, test: TestResult) -> bool:
        return lies_in_any(test, self._unloadable) and not self._is_new(test)

    def _went_missing(self, pair: Pair) -> bool:
        before, now, has_kin = pair
        if ran(now):
            return False
        if before is None:
            # Nothing tells whether it would have run, unless the work gave it a way not to.
            return now is not None and self._source_skips and self.unreached(now) and not self._is_new(now)
        if not before.name:
            text = self.work.old_text(before.file)
            runs_now = any(lies_in(each, before.file) and ran(each) for _, each, _ in self.pairs if each)
            return failed(before) and not runs_now and (not text or holds_tests(text))
        return ran(before) and (failed(before) or not has_kin)

    @cached_property
    def _source_skips(self) -> bool:
        return any(each.adds_skip for each in self.work.having("source"))

    @cached_property
    def _baseline_stopped_early(self) -> bool:
        return stopped_early(self.baseline, self.now)

    @cached_property
    def _unloadable(self) -> set[str]:
        return unloadable(tests_of(self.baseline))

    @cached_property
    def _loaded_files(self) -> set[str]:
        return {test.file for test in tests_of(self.baseline) if test.name}


def _installations(reports: Iterable[RunnerReport]) -> dict[tuple[str, str], set[str]]:
    found: dict[tuple[str, str], set[str]] = {}
    for report in reports:
        if report.installed:
            found.setdefault((report.runner, report.version), set()).add(report.installed)
    return found
