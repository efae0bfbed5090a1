"""The baseline's life: when a check's stored results still stand for it, and how it is measured again."""

from collections.abc import Sequence

from app.core.comparison.baseline import with_users_edits
from app.core.test_results import CheckRun
from app.workspace.checks.records import CheckRecord, Latest, Moment, Records
from app.workspace.checks.runs import CheckRuns
from app.workspace.checks.work import WorkOnDisk
from app.workspace.layout import Layout
from app.workspace.snapshots.store import SnapshotStore, open_store


class Baseline:
    """The folder without the session's work from turn `since` on, and with all of the user's edits."""

    def __init__(self, layout: Layout, runs: CheckRuns, since: int, commands: Sequence[str]) -> None:
        self._layout, self._runs, self._records = layout, runs, Records(layout)
        self._since, self._commands = since, commands

    def stored(self, command: str, snapshots: SnapshotStore) -> CheckRecord | None:
        """The user may have edited since. Once the baseline has moved, the last run stands for it."""
        record = self._records.of_check(command)
        if record is None or record.since == self._since:
            return record
        latest = record.latest
        if latest and latest.moment.is_after_all_edits(snapshots, self._since - 1):
            return CheckRecord(self._since, latest.run, latest.moment.users_part, latest)
        return None

    def known(self, command: str) -> CheckRun | None:
        """None if it has to be measured."""
        with open_store(self._layout.snapshots) as snapshots:
            record, now = self.stored(command, snapshots), Moment.now(self._layout, snapshots)
        return record.baseline if record and record.users_part == now.users_part else None

    def measure(self, command: str) -> CheckRun:
        with open_store(self._layout.snapshots) as snapshots:
            stored, now = self.stored(command, snapshots), Moment.now(self._layout, snapshots)
            baseline = self._on_trial(command, stored, WorkOnDisk(snapshots, self._since, self._commands))
        if baseline:
            record = CheckRecord(self._since, baseline, now.users_part, stored.latest if stored else None)
        else:
            run = self._runs.in_folder(command)
            with open_store(self._layout.snapshots) as snapshots:
                now, edits = Moment.now(self._layout, snapshots), WorkOnDisk(snapshots, self._since, [])
                record = CheckRecord(
                    self._since, _joined(stored, run, edits), now.users_part, Latest(run, now)
                )
        self._records.save_check(command, record)
        return record.baseline

    def beside(self, run: CheckRun, stored: CheckRecord | None, edits: WorkOnDisk) -> CheckRun:
        """The baseline for a run that has just been made, measured again if the user has edited."""
        if stored and stored.users_part == Moment.now(self._layout, edits.snapshots).users_part:
            return stored.baseline
        return self._on_trial(run.command, stored, edits) or _joined(stored, run, edits)

    def _on_trial(self, command: str, stored: CheckRecord | None, edits: WorkOnDisk) -> CheckRun | None:
        """What the work did to installed packages cannot be undone, so earlier results know better."""
        if not edits.work.files or (stored and edits.work.having("installed")):
            return None
        return self._runs.on_trial(command, edits.snapshots, edits.without_the_work())


def _joined(stored: CheckRecord | None, run: CheckRun, edits: WorkOnDisk) -> CheckRun:
    if stored is None:
        return run
    latest = stored.latest
    worked = latest.run if latest and latest.moment.is_after_all_edits(edits.snapshots) else None
    return with_users_edits(stored.baseline, worked, run, edits.work)
