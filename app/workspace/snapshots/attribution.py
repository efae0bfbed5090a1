"""Decides who wrote what. Only what changed while one of its programs was alive is the session's."""

import secrets
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Event
from typing import Literal, TypeVar

from app.core.evidence import UnkeptPath
from app.core.failures import Conflict, Fault, Stopped
from app.processes.life import Life
from app.processes.locks import WorkspaceLock
from app.processes.succession import Ticket
from app.search_path import trusted_environment
from app.workspace.checks import protection
from app.workspace.interface import OnConflict
from app.workspace.layout import Layout
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.git_work import git_marks
from app.workspace.snapshots.record import Overtaken
from app.workspace.snapshots.restore import apply_rollback, conclude_rollback, record_plan
from app.workspace.snapshots.rollback_plan import Plan, plan_rollback
from app.workspace.snapshots.scan import OnProgress
from app.workspace.snapshots.snapshotting import life_file, snapshot_programs_edits, snapshot_users_edits
from app.workspace.snapshots.state import Program, Row, State
from app.workspace.snapshots.store import SnapshotStore, open_store
from app.workspace.snapshots.unkept import unkept_paths

Result = TypeVar("Result")

_SIGNS_PER_LEASE = 3
_GITS_VARIABLES = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "PYTHONPATH", "LD_LIBRARY_PATH")


class Attribution:
    """A call that a successor has overtaken raises Stopped and changes nothing."""

    def __init__(self, layout: Layout, lock: WorkspaceLock, ticket: Ticket) -> None:
        self._layout, self._lock, self._ticket = layout, lock, ticket

    def begin(
        self, turn: int, run: int | None, stop: Event, on_progress: OnProgress | None = None
    ) -> tuple[UnkeptPath, ...]:
        """Begin a run, or with None only its turn. Returns what is not kept, if that is news."""

        def at(state: State) -> tuple[int, int]:
            return turn, run or (state.run if state.turn == turn else 0)

        def begin(snapshots: SnapshotStore) -> tuple[UnkeptPath, ...]:
            new_turn = turn > snapshots.state.turn
            self._claim(snapshots, *at(snapshots.state))
            if new_turn or run is None or not snapshots.state.snapshot.top:
                self._catch_up(snapshots, stop, on_progress)
            unkept, told = unkept_paths(self._layout, snapshots), snapshots.state.told
            snapshots.state.told = digest_of(ascii((turn, unkept)).encode())
            snapshots.save()
            return () if run and told == snapshots.state.told else unkept

        self._update(lambda snapshots: self._refuse_if_replaced(snapshots.state, *at(snapshots.state)))
        self._lock.clear_folder(stop)
        return self._update(begin, create=True)

    def end(self, turn: int, run: int) -> None:
        """See that all which the run wrote is on the record, also if its worker died."""

        def end(snapshots: SnapshotStore) -> None:
            state = snapshots.state
            if (turn, run) == (state.turn, state.run):
                self._refuse_if_replaced(state, turn, run)
                if state.program:
                    self._lock.clear_session(Event())
                    self._claim(snapshots, turn, run)

        self._update(end)

    def finish(self) -> None:
        """The caller has ended every program."""

        def finish(snapshots: SnapshotStore) -> None:
            state = snapshots.state
            if state.program or state.restoring:
                self._claim(snapshots, state.turn, state.run)
            if not self._ticket.is_before(state.owner) and state.owner != self._ticket.number:
                state.owner = self._ticket.number
                snapshots.save()

        self._update(finish)

    def look(self, stop: Event) -> None:
        def look(snapshots: SnapshotStore) -> None:
            state = snapshots.state
            self._claim(snapshots, state.turn, state.run)
            self._catch_up(snapshots, stop)
            snapshots.save()

        self._lock.clear_folder(stop)
        self._update(look, create=True)

    def revert(
        self, rows: Callable[[SnapshotStore], Sequence[Row]], as_turn: int | None, on_conflict: OnConflict
    ) -> tuple[Plan, dict[str, str]]:
        """Returns the plan, and the paths in it that could not be written. Conflict means that none was.

        Without `as_turn`, it is recorded as part of the latest run.
        """
        begun = False

        def roll_back(snapshots: SnapshotStore) -> tuple[Plan, dict[str, str]]:
            nonlocal begun
            state = snapshots.state
            self._claim(snapshots, *((as_turn, 1) if as_turn else (state.turn, state.run)))
            self._catch_up(snapshots, Event())
            plan = plan_rollback(snapshots, rows(snapshots), on_conflict)
            record_plan(snapshots, plan.steps)
            begun = True
            failed = apply_rollback(snapshots, plan.steps)
            plan.merged.difference_update(failed)
            plan.overwritten.difference_update(failed)
            return plan, failed

        try:
            self._lock.clear_folder(Event())
            return self._update(roll_back, create=True)
        except Fault as fault:
            if begun:
                raise
            raise Conflict(f"Nothing was rolled back. {fault}") from fault

    def tampered(self, snapshots: SnapshotStore) -> list[str]:
        """Saves nothing."""
        self._adopt_globs(snapshots)
        protection.reconsider(snapshots.state, self._layout.work)
        return sorted(snapshots.state.suspects)

    @contextmanager
    def watching(self, author: Literal["run", "check"] | None, stop: Event) -> Iterator[Life | None]:
        """Around one program, however it ends. There is no author if it cannot write the folder.

        Without snapshots there is no life to follow, and nothing is recorded.
        """
        name, life = secrets.token_hex(8), None
        if author:
            self._lock.clear_folder(stop)
            life = self._update(lambda snapshots: self._before(snapshots, author, name, stop))
        try:
            yield life
        finally:
            if life:
                self._update(lambda snapshots: self._after(snapshots, name))

    def _update(self, change: Callable[[SnapshotStore], Result], create: bool = False) -> Result:
        """Run `change` on the snapshots, and again if another step saved before it did."""
        while True:
            with suppress(Overtaken), open_store(self._layout.snapshots, create) as snapshots:
                snapshots.state.folder = str(self._layout.work)
                snapshots.state.room = snapshots.state.room or self._layout.settings.snapshot_room
                return change(snapshots)

    def _refuse_if_replaced(self, state: State, turn: int, run: int) -> None:
        at, latest = (turn, run), (state.turn, state.run)
        if at < latest or (at == latest and self._ticket.is_before(state.owner)):
            raise Stopped("Another worker has taken this session over.")

    def _claim(self, snapshots: SnapshotStore, turn: int, run: int) -> None:
        """Put on the record what a dead worker left off it, and move on to this run. The caller saves."""
        state = snapshots.state
        self._refuse_if_replaced(state, turn, run)
        state.owner = self._ticket.number
        if state.program:
            snapshot_programs_edits(snapshots, just_ended=False)
        if state.restoring:
            conclude_rollback(snapshots)
        state.turn, state.run = turn, run

    def _catch_up(self, snapshots: SnapshotStore, stop: Event, on_progress: OnProgress | None = None) -> None:
        """Take a snapshot in which all that is new is the user's. The caller claims first, and saves."""
        state, room = snapshots.state, self._layout.settings.snapshot_room
        self._adopt_globs(snapshots)
        if state.room != room:
            state.room, state.due = room, state.due or "whole"
        snapshot_users_edits(snapshots, stop, on_progress)

    def _before(
        self, snapshots: SnapshotStore, author: Literal["run", "check"], name: str, stop: Event
    ) -> Life | None:
        state, layout = snapshots.state, self._layout
        if state.snapshot.top is None:
            return None
        self._claim(snapshots, state.turn, state.run)
        marks = git_marks(layout.work, state.snapshot.repositories) if layout.sandboxed else {}
        self._catch_up(snapshots, stop)
        lease_s = layout.settings.lease_s
        state.program = Program(name, author, time.time_ns(), int(lease_s * 10**9), marks)
        snapshots.save()
        return Life(
            life_file(layout.state, name),
            lease_s / _SIGNS_PER_LEASE,
            [sys.executable, "-P", "-m", f"{__package__}.orphaned", str(layout.snapshots), name],
            {key: value for key, value in trusted_environment().items() if key in _GITS_VARIABLES},
        )

    def _after(self, snapshots: SnapshotStore, name: str) -> None:
        program = snapshots.state.program
        if program is None or program.name != name:  # a successor has recorded it
            return
        lately = Life.ended_lately(life_file(self._layout.state, name))
        snapshot_programs_edits(snapshots, just_ended=lately)

    def _adopt_globs(self, snapshots: SnapshotStore) -> None:
        state = snapshots.state
        if state.protect != list(self._layout.options.protect):
            protection.protect_anew(state, self._layout.options.protect, snapshots.rows())
            state.due = "afresh" if state.snapshot.top else ""
