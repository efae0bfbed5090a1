"""What a turn learns about its project, and keeps in the session's options."""

from collections.abc import Callable

from app.core.found_commands import why_dropped, without
from app.core.frames import DoubtRaised
from app.core.goal import with_goal_checks
from app.core.options import SessionOptions
from app.core.turn.events import OptionsChanged
from app.failpoints import failpoint
from app.supervisor.turn.running import RunningTurn


def read_project(turn: RunningTurn) -> None:
    """For files that were out of reach when the session was made: a git URL's, or another pool's."""
    with turn.timed():
        turn.workspace.fetch(turn.lease.stop)
    _change(turn, lambda now: now if now.project.unread is None else turn.workspace.with_project(now))


def drop_found(turn: RunningTurn, role: str, command: str, output: str) -> None:
    why = why_dropped(role, command, turn.safe(output))
    turn.lease.emit(DoubtRaised("unchecked", why, ()))
    _change(turn, lambda now: without(now, command, why))


def _change(turn: RunningTurn, changed: Callable[[SessionOptions], SessionOptions]) -> None:
    with turn.service.store.transaction(turn.lease.session_id) as tx:
        tx.set(options=changed(tx.session.options))
    failpoint("sql of change_options")
    options, goal = tx.session.options, turn.goal()
    turn.apply(OptionsChanged(with_goal_checks(options, goal) if goal else options))
