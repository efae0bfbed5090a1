"""A session's folder: the user's own, or a clone."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import Event

from app.core.evidence import Changes, CheckResult
from app.core.failures import SETUP_FAILED, Conflict, Fault, Invalid
from app.core.options import SessionOptions
from app.core.text import clip
from app.settings import Settings
from app.workspace.admission import check_disk
from app.workspace.checks import run_shell
from app.workspace.clone import Clone
from app.workspace.disk import disk_errors, remove_folder
from app.workspace.entries import Edit, net, shown
from app.workspace.gate import Gate
from app.workspace.history import History
from app.workspace.interface import Published, RolledBack, RunChanges
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.ledger import Ledger, open_ledger
from app.workspace.patches import full_patch, review_patch
from app.workspace.placeholders import remove_if_left_over
from app.workspace.rollback import apply_rollback, plan_rollback
from app.workspace.sandbox import sandbox_problem
from app.workspace.spawner import spawn
from app.workspace.suspicion import changed_by_check, warnings_for
from app.workspace.tree import ProcessTree

_MAX_NAMES = 200


class Folder:
    """Implements `Workspace`. Make one for each step: of two, the one made later is the successor.

    A call that a successor has overtaken raises Stopped and changes nothing.
    """

    def __init__(self, settings: Settings, session_id: str, options: SessionOptions) -> None:
        born = time.time_ns()
        self._layout = Layout(settings, session_id, options)
        self._gate = Gate(self._layout, born)
        self._history = History(self._layout, born)
        self._stop = Event()

    @property
    def path(self) -> Path:
        """Where the agent works."""
        return self._layout.work

    @property
    def sandboxed(self) -> bool:
        return self._layout.sandboxed

    @property
    def agent_state(self) -> Path:
        """Lasts from run to run. The roles "work" and "plan" can write it."""
        self._layout.create()
        return self._layout.agent_state

    @property
    def review_state(self) -> Path:
        """Only the role "review" can see it."""
        self._layout.create()
        return self._layout.review_state

    @property
    def review_dir(self) -> Path:
        """The empty folder in which the role "review" starts."""
        self._layout.create()
        return self._layout.review_dir

    def spawn(self, launch: Launch, stop: Event | None = None) -> AbstractContextManager[ProcessTree]:
        """Leaving the block kills the whole tree and waits for it.

        `stop` ends a wait for the workspace. It defaults to the one that `begin_run` was given.
        """
        user = "review" if launch.role == "review" else "agent"
        return spawn(self._layout, self._gate, launch, stop or self._stop, user)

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
            self._set_up_clone(stop, on_setup)

    def begin_run(self, turn: int, run: int, stop: Event) -> None:
        self._stop = stop
        with self._ledger() as ledger:
            self._history.refuse_if_replaced(ledger.state, turn, run)
        self._gate.clear_folder(stop)
        self._history.update(lambda ledger: self._history.begin(ledger, turn, run, stop), create=True)

    def end_run(self, turn: int, run: int) -> RunChanges:
        self._history.update(lambda ledger: self._history.end(ledger, turn, run))
        with self._ledger() as ledger:
            rows = ledger.rows(turn, turn)
            of_run, of_turn = net(row.edit for row in rows if row.run == run), net(row.edit for row in rows)
            changes = _summary(ledger, of_run)
            so_far = changes if of_turn == of_run else _summary(ledger, of_turn)
            return RunChanges(
                run=replace(changes, patch=review_patch(ledger, of_run)),
                turn=_with_checks_warning(so_far, ledger, turn, turn),
                tampered=_names(self._history.tampered(ledger)),
            )

    def run_check(self, command: str, stop: Event) -> CheckResult:
        self._gate.clear_session(stop)
        with self._history.checking() as changed:
            result = self._shell(command, stop)
        if changed:
            return replace(result, output=f"{result.output}\n[{changed_by_check(changed)}]".lstrip())
        return result

    def tampered(self) -> tuple[str, ...]:
        with self._ledger() as ledger:
            return _names(self._history.tampered(ledger))

    def changes(self, first_turn: int, last_turn: int) -> Changes:
        with self._ledger() as ledger:
            edits = net(row.edit for row in ledger.rows(first_turn, last_turn))
            changes = _with_checks_warning(_summary(ledger, edits), ledger, first_turn, last_turn)
            return replace(changes, patch=review_patch(ledger, edits))

    def finish_turn(self, turn: int, message: str) -> Published | None:
        with self._ledger() as ledger:
            if ledger.state.turn > turn or not self._layout.state.exists():
                return None
        self._gate.clear_session(Event())
        self._gate.forget_locks()
        remove_if_left_over(self.path / ".git")
        self._history.update(self._history.finish)
        if not (self._layout.isolated and self.path.exists()):
            return None
        clone = Clone(self._layout)
        return clone.publish(clone.commit(turn, message))

    def diff(self, turn: int | None) -> bytes:
        with self._ledger() as ledger:
            rows = ledger.rows() if turn is None else ledger.rows(turn, turn)
            return full_patch(ledger, net(row.edit for row in rows), self.path)

    def rollback(self, turn: int, as_turn: int) -> RolledBack:
        self._gate.clear_folder(Event())
        with self._ledger() as ledger:
            cut_off = ledger.state.phase == "open" and ledger.state.turn < as_turn
        if cut_off:
            self._history.update(self._history.finish)
        with self._ledger() as ledger:
            steps, lost = plan_rollback(self.path, ledger.rows(turn, as_turn - 1))
            self.begin_run(as_turn, 1, Event())
            unwritten = apply_rollback(self.path, ledger, steps)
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
        self._gate.clear_session(Event())
        self._gate.forget_locks()
        with disk_errors(f"delete {layout.state}"):
            remove_folder(layout.state)

    def _ledger(self) -> AbstractContextManager[Ledger]:
        return open_ledger(self._layout.ledger)

    def _shell(self, command: str, stop: Event) -> CheckResult:
        def start(launch: Launch) -> AbstractContextManager[ProcessTree]:
            return spawn(self._layout, self._gate, launch, stop, "check")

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
                    failure = f"{SETUP_FAILED} `{command}` exited with {result.exit_code}."
                    raise Fault(f"{failure}\n{clip(result.output, 4000)}".rstrip())
                done.touch()
        Clone(self._layout).record_baseline()


def _summary(ledger: Ledger, edits: Sequence[Edit]) -> Changes:
    paths = [edit.path for edit in edits if not edit.bulk_folder]
    return Changes(len(paths), _names(paths), warnings=warnings_for(ledger, edits))


def _with_checks_warning(changes: Changes, ledger: Ledger, first_turn: int, last_turn: int) -> Changes:
    paths = [path for path, turn in ledger.state.changed_by_checks.items() if first_turn <= turn <= last_turn]
    return replace(changes, warnings=(changed_by_check(paths), *changes.warnings)) if paths else changes


def _names(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(shown, list(paths)[:_MAX_NAMES]))
