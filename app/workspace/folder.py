"""A session's folder: the user's own, or a clone."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import Event

from app.core.evidence import Changes, CheckResult
from app.core.failures import Conflict, Fault, Invalid, SetupFailed
from app.core.options import SessionOptions
from app.core.text import clip
from app.disk import disk_errors, remove_folder
from app.processes.locks import WorkspaceLock
from app.processes.tree import ProcessTree
from app.sandbox.backends import clean_up_frozen, sandbox_problem
from app.settings import Settings
from app.workspace.admission import check_disk
from app.workspace.checks.shell import run_shell
from app.workspace.checks.suspicion import changed_by_check, warnings_for
from app.workspace.git.clone import Clone
from app.workspace.git.command import git_stopped_by
from app.workspace.interface import Published, RolledBack, RunChanges
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.snapshots.attribution import Attribution
from app.workspace.snapshots.entries import Edit, net, shown
from app.workspace.snapshots.patches import full_patch, review_patch
from app.workspace.snapshots.restore import apply_rollback, plan_rollback
from app.workspace.snapshots.store import SnapshotStore, open_store
from app.workspace.spawner import spawn

_MAX_NAMES = 200


class Folder:
    """Implements `Workspace`. Make one for each step: of two, the one made later is the successor.

    A call that a successor has overtaken raises Stopped and changes nothing.
    """

    def __init__(self, settings: Settings, session_id: str, options: SessionOptions) -> None:
        born = time.time_ns()
        self._layout = Layout(settings, session_id, options)
        shared = None if self._layout.isolated else self._layout.work
        self._lock = WorkspaceLock(self._layout.state, settings.home / "locks", shared, born)
        self._attribution = Attribution(self._layout, born)
        self._stop = Event()

    @property
    def path(self) -> Path:
        return self._layout.work

    @property
    def sandboxed(self) -> bool:
        return self._layout.sandboxed

    @property
    def agent_state(self) -> Path:
        self._layout.create()
        return self._layout.agent_state

    @property
    def review_state(self) -> Path:
        self._layout.create()
        return self._layout.review_state

    @property
    def conversations(self) -> Path:
        return self._layout.state / "conversations"

    @property
    def review_dir(self) -> Path:
        self._layout.create()
        return self._layout.review_dir

    def spawn(self, launch: Launch, stop: Event | None = None) -> AbstractContextManager[ProcessTree]:
        user = "review" if launch.role == "review" else "agent"
        return spawn(self._layout, self._lock, launch, stop or self._stop, user)

    @disk_errors("prepare the workspace")
    def prepare(self, stop: Event, on_setup: Callable[[str], None] = lambda _: None) -> None:
        layout = self._layout
        try:
            admitted = check_disk(layout.settings, layout.options)
        except Invalid as refusal:
            raise Fault(str(refusal)) from None
        if layout.sandboxed and (problem := sandbox_problem(layout.settings)):
            raise Fault(problem)
        layout.create()
        self._refuse_if_moved(admitted)
        if layout.isolated:
            with git_stopped_by(stop):
                self._set_up_clone(stop, on_setup)

    def begin_run(self, turn: int, run: int, stop: Event) -> None:
        self._stop = stop
        with self._snapshots() as snapshots:
            self._attribution.refuse_if_replaced(snapshots.state, turn, run)
        self._lock.clear_folder(stop)
        self._attribution.update(
            lambda snapshots: self._attribution.begin(snapshots, turn, run, stop), create=True
        )

    def end_run(self, turn: int, run: int) -> RunChanges:
        self._attribution.update(lambda snapshots: self._attribution.end(snapshots, turn, run))
        with self._snapshots() as snapshots:
            rows = snapshots.rows(turn, turn)
            of_run, of_turn = net(row.edit for row in rows if row.run == run), net(row.edit for row in rows)
            changes = _summary(snapshots, of_run)
            so_far = changes if of_turn == of_run else _summary(snapshots, of_turn)
            return RunChanges(
                run=replace(changes, patch=review_patch(snapshots, of_run)),
                turn=_with_checks_warning(so_far, snapshots, turn, turn),
                tampered=_names(self._attribution.tampered(snapshots)),
            )

    def run_check(self, command: str, stop: Event) -> CheckResult:
        self._lock.clear_session(stop)
        with self._attribution.checking() as changed:
            result = self._shell(command, stop)
        if changed:
            return replace(result, output=f"{result.output}\n[{changed_by_check(changed)}]".lstrip())
        return result

    def tampered(self) -> tuple[str, ...]:
        with self._snapshots() as snapshots:
            return _names(self._attribution.tampered(snapshots))

    def changes(self, first_turn: int, last_turn: int) -> Changes:
        with self._snapshots() as snapshots:
            edits = net(row.edit for row in snapshots.rows(first_turn, last_turn))
            changes = _with_checks_warning(_summary(snapshots, edits), snapshots, first_turn, last_turn)
            return replace(changes, patch=review_patch(snapshots, edits))

    def finish_turn(self, turn: int, message: str, stop: Event | None = None) -> Published | None:
        with self._snapshots() as snapshots:
            if snapshots.state.turn > turn or not self._layout.state.exists():
                return None
        self._lock.clear_session(Event())
        self._lock.forget_locks()
        clean_up_frozen(self.path / ".git")
        self._attribution.update(self._attribution.finish)
        if not (self._layout.isolated and self.path.exists()):
            return None
        clone = Clone(self._layout)
        return clone.publish(clone.commit(turn, message), stop or Event())

    def diff(self, turn: int | None) -> bytes:
        with self._snapshots() as snapshots:
            rows = snapshots.rows() if turn is None else snapshots.rows(turn, turn)
            return full_patch(snapshots, net(row.edit for row in rows), self.path)

    def rollback(self, turn: int, as_turn: int) -> RolledBack:
        self._lock.clear_folder(Event())
        with self._snapshots() as snapshots:
            cut_off = snapshots.state.phase == "open" and snapshots.state.turn < as_turn
        if cut_off:
            self._attribution.update(self._attribution.finish)
        with self._snapshots() as snapshots:
            steps, lost = plan_rollback(self.path, snapshots.rows(turn, as_turn - 1))
            self.begin_run(as_turn, 1, Event())
            unwritten = apply_rollback(self.path, snapshots, steps)
        return RolledBack(self.end_run(as_turn, 1).run, _names(sorted(lost)), _names(unwritten))

    def remove(self, force: bool) -> None:
        layout = self._layout
        if not layout.state.exists():
            return
        if not force and (commit := Clone(layout).only_copy()):
            raise Conflict(
                f"The session's clone holds the only copy of commit {commit[:12]}. "
                f"Fetch it from {layout.repository}, or force the deletion."
            )
        if not force and Clone(layout).has_uncommitted_work():
            raise Conflict(
                "The session's clone holds work that is in no commit. "
                f"Copy what you need from {layout.work}, or force the deletion."
            )
        self._lock.clear_session(Event())
        self._lock.forget_locks()
        with disk_errors(f"delete {layout.state}"):
            remove_folder(layout.state)

    def _snapshots(self) -> AbstractContextManager[SnapshotStore]:
        return open_store(self._layout.snapshots)

    def _shell(self, command: str, stop: Event) -> CheckResult:
        def start(launch: Launch) -> AbstractContextManager[ProcessTree]:
            return spawn(self._layout, self._lock, launch, stop, "check")

        return run_shell(start, command, self._layout.settings.check_timeout_s, stop)

    def _refuse_if_moved(self, admitted: SessionOptions) -> None:
        """An agent in a folder further up could have swapped this one for a link to somewhere else."""
        record = self._layout.state / "real-path"
        first = record.read_bytes() if record.exists() else b""
        if not first:
            record.write_bytes(os.fsencode(admitted.workspace))
        elif os.fsdecode(first) != admitted.workspace:
            raise Fault(
                f"The workspace now leads to {admitted.workspace}. Put it back, or start a new session."
            )

    def _set_up_clone(self, stop: Event, on_setup: Callable[[str], None]) -> None:
        Clone(self._layout).create(stop)
        for number, command in enumerate(self._layout.options.setup):
            done = self._layout.state / f"setup-{number}.done"
            if not done.exists():
                on_setup(command)
                result = self._shell(command, stop)
                if not result.passed:
                    failure = f"The setup command `{command}` exited with {result.exit_code}."
                    raise SetupFailed(f"{failure}\n{clip(result.output, 4000)}".rstrip())
                done.touch()
        Clone(self._layout).record_baseline()


def _summary(snapshots: SnapshotStore, edits: Sequence[Edit]) -> Changes:
    paths = [edit.path for edit in edits if not edit.bulk_folder]
    return Changes(len(paths), _names(paths), warnings=warnings_for(snapshots, edits))


def _with_checks_warning(
    changes: Changes, snapshots: SnapshotStore, first_turn: int, last_turn: int
) -> Changes:
    paths = [
        path for path, turn in snapshots.state.changed_by_checks.items() if first_turn <= turn <= last_turn
    ]
    return replace(changes, warnings=(changed_by_check(paths), *changes.warnings)) if paths else changes


def _names(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(shown, list(paths)[:_MAX_NAMES]))
