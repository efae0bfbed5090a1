"""Runs a session's checks and guards, and compares them with the baseline."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from app.core.comparison.compare import Compared, deserves_retry, flakiness, unproven
from app.core.comparison.difference import Difference
from app.core.comparison.pairing import tests_of
from app.core.comparison.summary import on_its_own
from app.core.comparison.work import doubts_about_files
from app.core.doubts import Doubt, doubt_about, ranked
from app.core.evidence import CheckResult, Evidence
from app.core.test_results import CheckRun
from app.core.waivers import Waiver
from app.workspace.checks.baseline import Baseline
from app.workspace.checks.records import CheckRecord, Latest, Moment, Records
from app.workspace.checks.runs import CheckRuns
from app.workspace.checks.verification import Verification
from app.workspace.checks.work import WorkOnDisk
from app.workspace.environment_copy import doubts_about_copy
from app.workspace.layout import Layout
from app.workspace.snapshots.globs import Globs
from app.workspace.snapshots.listings import walk
from app.workspace.snapshots.store import SnapshotStore, open_store

# The old code may hang in a new test. Its run gets this long, and a multiple of the check's own time.
_PROOF_S, _PROOF_MULTIPLE = 60, 5


class Examiner:
    """Implements `Checks`."""

    def __init__(self, layout: Layout, runs: CheckRuns, since: int) -> None:
        self._layout, self._runs, self._since = layout, runs, since
        self._commands, self._records = layout.options.commands, Records(layout)
        self._baseline = Baseline(layout, runs, since, self._commands)
        self._users_waivers = Globs(layout.options.waive)

    def known_baseline(self, command: str) -> CheckResult | None:
        run = self._baseline.known(command)
        return on_its_own(run, self._is_guard(command)) if run else None

    def measure_baseline(self, command: str) -> CheckResult:
        return on_its_own(self._baseline.measure(command), self._is_guard(command))

    def examine(self, on_start: Callable[[str], None], on_end: Callable[[CheckResult], None]) -> Evidence:
        found = []
        for command in self._commands:
            on_start(command)
            found.append(self._examine(command))
            on_end(found[-1].result)
        return self._evidence(found)

    def waive(self, waivers: Sequence[Waiver], on_end: Callable[[CheckResult], None]) -> Evidence | None:
        with open_store(self._layout.snapshots) as snapshots:
            records = [self._records.of_check(command) for command in self._commands]
            examined = [(it, it.latest) for it in records if it and it.since == self._since and it.latest]
            found = [latest.compared for _, latest in examined if latest.compared]
            if len(found) < len(records):
                return None
            self._grant(waivers, self._work(snapshots), Evidence(tuple(each.result for each in found)))
            for at, (record, latest) in enumerate(examined):
                result = found[at].result
                if any(each.waivable for each in result.obstacles):
                    edits = self._work(snapshots, record.baseline)
                    proving = result.tests.counts.proving if result.tests else None
                    found[at] = self._verification(record.baseline, latest.run, edits).compare(proving)
                    on_end(found[at].result)
                    # `compared` stays: a repeat of this call must find the same obstacles to waive.
                    waived = replace(latest, waived=found[at].result)
                    self._records.save_check(result.command, replace(record, latest=waived))
        return self._evidence(found)

    def are_current(self, results: Sequence[CheckResult]) -> bool:
        def is_current(result: CheckResult) -> bool:
            record = self._records.of_check(result.command)
            latest = record.latest if record else None
            return latest is not None and latest.gave(result) and self._is_now(latest, snapshots)

        with open_store(self._layout.snapshots) as snapshots:
            return tuple(each.command for each in results) == self._commands and all(map(is_current, results))

    def doubt_protection(self) -> tuple[Doubt, ...]:
        idle = {glob: Globs([glob]) for glob in self._layout.options.protect if not glob.startswith("!")}
        with open_store(self._layout.snapshots) as snapshots:
            paths = walk(snapshots.contents, snapshots.state.snapshot.top, lambda _: True)
            while idle and (found := next(paths, None)):
                idle = {glob: it for glob, it in idle.items() if not it.match_link(found[0].rstrip("/"))}
        return ranked(Doubt("unchecked", f"The protected path `{glob}` matches no file.") for glob in idle)

    def _examine(self, command: str) -> Compared:
        started = time.monotonic()
        run, doubts = self._runs.in_folder(command), list[Doubt]()
        proof_s = _PROOF_S + _PROOF_MULTIPLE * (time.monotonic() - started)
        with open_store(self._layout.snapshots) as snapshots:
            stored = self._baseline.stored(command, snapshots)
            edits = self._work(snapshots, stored.baseline if stored else None)
            baseline = self._baseline.beside(run, stored, edits)
            if stored and stored.latest and self._is_now(stored.latest, snapshots):
                doubts += flakiness(stored.latest.run, run)
            retry = deserves_retry(Difference(baseline, run, edits.work), self._is_guard(command))
            moment = Moment.now(self._layout, snapshots)
        if retry:
            first, run = run, self._runs.in_folder(command)
            doubts += flakiness(first, run)
        with open_store(self._layout.snapshots) as snapshots:
            verification = self._verification(baseline, run, self._work(snapshots, baseline))
            proving = verification.count_proving(min(proof_s, self._layout.settings.check_timeout_s))
            compared = verification.compare(proving)
        compared = replace(compared, doubts=(*compared.doubts, *doubts))
        record = CheckRecord(self._since, baseline, moment.users_part, Latest(run, moment, compared))
        self._records.save_check(command, record)
        return compared

    def _verification(self, baseline: CheckRun, run: CheckRun, edits: WorkOnDisk) -> Verification:
        given = self._given(edits)

        def waived(path: str) -> bool:
            return path in given or self._users_waivers.match(path)

        difference = Difference(baseline, run, edits.work)
        if difference.fixed:
            edits.recognise_aids()
            difference = replace(difference, work=edits.work)
        return Verification(self._runs, edits, difference, self._is_guard(run.command), waived)

    def _grant(self, waivers: Sequence[Waiver], edits: WorkOnDisk, evidence: Evidence) -> None:
        """Only a file that the work changed, or whose tests went missing, can be waived."""
        stored = self._records.waivers(self._since)
        allowed = {*edits.work.files, *evidence.paths_to_waive}
        granted = {it.path: (it.reason, edits.digest(it.path)) for it in waivers if it.path in allowed}
        self._records.save_waivers(replace(stored, given=stored.given | granted))

    def _given(self, edits: WorkOnDisk) -> dict[str, str]:
        """Each waived file's reason. A waiver ends when its file changes again."""
        given = self._records.waivers(self._since).given
        return {path: reason for path, (reason, digest) in given.items() if edits.digest(path) == digest}

    def _evidence(self, found: Sequence[Compared]) -> Evidence:
        checks = tuple(each.result for each in found)
        with open_store(self._layout.snapshots) as snapshots:
            edits = self._work(snapshots)
            doubts = [*doubts_about_files(edits.work), *self._waiver_doubts(edits, found), *unproven(checks)]
        doubts += doubts_about_copy(self._layout)
        return Evidence(checks, doubts=ranked((*doubts, *(it for each in found for it in each.doubts))))

    def _waiver_doubts(self, edits: WorkOnDisk, found: Sequence[Compared]) -> Iterator[Doubt]:
        for path, reason in self._given(edits).items():
            yield Doubt("waived", f"{path}: {reason}", (path,))
        altered = (each.path for each in edits.work.files.values() if each.alters_tests)
        needed = {*altered, *(path for each in found for path in each.waivers_used)}
        if found and (paths := list(filter(self._users_waivers.match, needed))):
            yield doubt_about("waived", "Allowed by the option `waive`", paths)

    def _work(self, snapshots: SnapshotStore, baseline: CheckRun | None = None) -> WorkOnDisk:
        reported = {test.file for test in tests_of(baseline)} if baseline else ()
        return WorkOnDisk(snapshots, self._since, self._commands, reported)

    def _is_now(self, latest: Latest, snapshots: SnapshotStore) -> bool:
        same_user = latest.moment.users_part == Moment.now(self._layout, snapshots).users_part
        return same_user and latest.moment.is_after_all_edits(snapshots)

    def _is_guard(self, command: str) -> bool:
        return command not in self._layout.options.checks
