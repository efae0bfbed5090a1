"""Gathers what a session's report tells, in a few reads however long the session is."""

from dataclasses import dataclass

from app.core.goal import Goal
from app.core.tally import Tally
from app.store.records import PendingPlan, Session, Turn
from app.store.store import Store
from app.supervisor.record.tallying import tally_of_released

_ALL = 2**31 - 1


@dataclass(frozen=True, slots=True)
class Facts:
    session: Session
    tally: Tally
    plan: PendingPlan | None
    latest: Turn | None  # the latest that ran and is not rolled back
    working: Turn | None  # the latest of those that changed a file
    goal: Goal | None  # the session's latest
    goal_is_past: bool  # the files have changed since it ended


def gather(store: Store, session_id: str) -> Facts:
    session = store.get(Session, session_id)
    tally = session.tally or tally_of_released(store.turns(session.id, _ALL))
    latest, working = (
        store.get(Turn, each) if each else None for each in (tally.turn_id, tally.working_turn_id)
    )
    goal = next(iter(store.goals(1, None, "", session_id=session.id)), None)
    served = {session.goal_id, *(turn.goal_id for turn in (latest, working) if turn)}
    is_past = bool(
        goal and (goal.id not in served or session.last_outcome in ("rolled_back", "partly_rolled_back"))
    )
    return Facts(
        session, tally, store.pending_plans([session]).get(session.id), latest, working, goal, is_past
    )
