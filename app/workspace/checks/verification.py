"""The trial runs that one check's comparison needs: the user's own tests, and new tests on the old code."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from app.core.comparison.compare import Compared, compare, firm_obstacles, flakiness
from app.core.comparison.difference import Difference
from app.core.comparison.own_tests import (
    OwnTests,
    OwnTestsPlan,
    plan_own_tests,
    read_own_tests,
    with_new_fixtures,
)
from app.core.comparison.pairing import failed, tests_of
from app.core.comparison.proof import count_proving, tests_to_prove
from app.core.comparison.work import ChangedFile, Waived
from app.core.doubts import Doubt
from app.core.test_results import CheckRun
from app.workspace.checks.runs import CheckRuns
from app.workspace.checks.shell import TIMED_OUT
from app.workspace.checks.work import WorkOnDisk


class Verification:
    def __init__(
        self, runs: CheckRuns, edits: WorkOnDisk, difference: Difference, guard: bool, waived: Waived
    ) -> None:
        self._runs, self._edits, self._difference = runs, edits, difference
        self._guard, self._waived = guard, waived
        self._doubts: list[Doubt] = []
        # Work that fails its own check needs no further run to be sent back.
        self._worthwhile = not any(firm_obstacles(difference, guard))

    def compare(self, proving: int | None) -> Compared:
        plan = plan_own_tests(self._difference, self._waived) if self._worthwhile else None
        own = self._own_tests(plan) if plan else None
        compared = compare(self._difference, self._guard, own, proving, self._waived)
        return replace(compared, doubts=(*compared.doubts, *self._doubts))

    def count_proving(self, timeout_s: float) -> int | None:
        """How many new tests fail on the old code. None if that cannot be found out."""
        new = tests_to_prove(self._difference) if self._worthwhile else []
        if not new:
            return None
        if not (old_code := self._edits.with_old_code()):
            return 0
        files, command = {test.file for test in new}, self._difference.now.command
        run = self._runs.on_trial(
            command, self._edits.snapshots, old_code, None if "" in files else files, timeout_s
        )
        return count_proving(new, run, self._edits.work) if run and run.exit_code != TIMED_OUT else None

    def _own_tests(self, plan: OwnTestsPlan) -> OwnTests:
        difference = self._difference
        run = self._with(plan.put_back, plan.files)
        if run and (lenient := with_new_fixtures(plan, run)):
            plan, run = lenient, self._with(lenient.put_back, plan.files)
        if run is None:
            return OwnTests(plan, None)
        found = read_own_tests(difference, plan, run, self._guard, self._waived)
        failed_before = {(test.file, test.name) for test in tests_of(difference.baseline) if failed(test)}
        if found.failing and all(it.name and (it.file, it.name) not in failed_before for it in found.failing):
            first, run = run, self._with(plan.put_back, plan.files) or run
            self._doubts += flakiness(first, run)
            found = read_own_tests(difference, plan, run, self._guard, self._waived)
        may_fail = self._guard and difference.baseline.exit_code
        if found.against or may_fail or not (plan.decisive and run.exit_code):
            return OwnTests(plan, run)
        # Without the new tests, a threshold such as coverage may be missed through no fault of the work.
        whole = run if plan.decisive == plan.put_back else self._with(plan.decisive, None) or run
        return OwnTests(plan, run, whole if whole.exit_code else None)

    def _with(self, put_back: Sequence[ChangedFile], files: Collection[str] | None) -> CheckRun | None:
        edits, command = self._edits, self._difference.now.command
        return self._runs.on_trial(command, edits.snapshots, edits.with_old_tests(put_back), files)
