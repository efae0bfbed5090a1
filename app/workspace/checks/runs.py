"""The two ways in which a session runs a check: in its folder, and on trial with other files in view."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace
from threading import Event

import structlog

from app.core.failures import Fault
from app.core.test_results import CheckRun
from app.processes.locks import WorkspaceLock
from app.processes.tree import ProcessTree
from app.workspace.checks.protected_writes import protected_writes, put_back
from app.workspace.checks.run import run_check
from app.workspace.checks.shell import CANNOT_START
from app.workspace.checks.suspicion import changed_by_check
from app.workspace.checks.trials import in_trial, staged
from app.workspace.checks.work import Replacements
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.snapshots.attribution import Attribution
from app.workspace.snapshots.store import SnapshotStore, open_store
from app.workspace.spawner import spawn

log = structlog.get_logger()


class CheckRuns:
    """`safe` makes a text fit to be stored and shown. It comes first, since a cut could split a secret."""

    def __init__(
        self,
        layout: Layout,
        lock: WorkspaceLock,
        attribution: Attribution,
        stop: Event,
        safe: Callable[[str], str] = str,
    ) -> None:
        self._layout, self._lock, self._attribution = layout, lock, attribution
        self._stop, self._safe, self._scratch = stop, safe, layout.state / "checks"

    def in_folder(self, command: str) -> CheckRun:
        layout, stop = self._layout, self._stop
        with self._attribution.watching("check", stop) as life:

            def start(launch: Launch) -> AbstractContextManager[ProcessTree]:
                return spawn(layout, self._lock, launch, stop, "check", life)

            run = run_check(start, command, layout.settings.check_timeout_s, stop, self._scratch)
        if layout.options.protect and (note := self._put_protected_back()):
            run = replace(run, output=f"{run.output}\n[{note}]".lstrip())
        return self._made_safe(run)

    def on_trial(
        self,
        command: str,
        snapshots: SnapshotStore,
        replacements: Replacements,
        select: Collection[str] | None = None,
        timeout_s: float | None = None,
    ) -> CheckRun | None:
        """None if the sandbox cannot show the replacements, or there is no sandbox."""
        layout, stop = self._layout, self._stop
        if not layout.sandboxed:
            return None
        timeout_s = timeout_s or layout.settings.check_timeout_s
        try:
            with staged(snapshots, replacements, self._scratch) as stage:

                def start(launch: Launch) -> AbstractContextManager[ProcessTree]:
                    return spawn(layout, self._lock, in_trial(launch, stage), stop, "check")

                run = run_check(start, command, timeout_s, stop, self._scratch, select)
        except Fault as fault:
            log.warning("trial_not_made", cause=str(fault))
            return None
        return None if run.exit_code == CANNOT_START and not run.reports else self._made_safe(run)

    def _put_protected_back(self) -> str:
        with open_store(self._layout.snapshots) as snapshots:
            if not (edits := protected_writes(snapshots)):
                return ""
            with self._attribution.watching("check", self._stop):
                copies = put_back(snapshots, edits, self._layout.state)
        changed = changed_by_check([edit.path for edit in edits])
        return f"{changed}. They were put back, and what the check wrote is in {copies}"

    def _made_safe(self, run: CheckRun) -> CheckRun:
        safe, reports = self._safe, []
        for report in run.reports:
            tests = (replace(it, name=safe(it.name), message=safe(it.message)) for it in report.tests)
            reports.append(replace(report, tests=tuple(tests)))
        return replace(run, output=safe(run.output), reports=tuple(reports))
