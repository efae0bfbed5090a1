"""Gathers what a session's report tells, in a few reads however long the session is."""

from dataclasses import dataclass

from app.core.goal import Goal
from app.core.tally import Tally
from app.store.records import PendingPlan, Session, Turn
from app.store.store import NO_LIMIT, Store
from app.supervisor.record.tallying import tally_of_released

RECENT_GOALS = 5


@dataclass(frozen=True, slots=True)
class Facts:
    session: Session
    tally: Tally
    plan: PendingPlan | None
    latest: Turn | None  # the latest that ran and is not rolled back
    working: Turn | None  # the latest of those that changed a file
    goal: Goal | None  # the session's latest
    unmet_goals: list[Goal]  # earlier ones that nothing has taken up again
    goal_is_past: bool  # the files have changed since it ended


def gather(store: Store, session_id: str) -> Facts:
    session = store.get(Session, session_id)
    tally = session.tally or tally_of_released(store.turns(session.id, NO_LIMIT))
    latest, working = (
        store.get(Turn, each) if each else None for each in (tally.turn_id, tally.working_turn_id)
    )
    goals = store.goals(RECENT_GOALS, None, "", session_id=session.id)
    goal = goals[0] if goals else None
    last_tries = {each.intent: each for each in reversed(goals)}.values()
    unmet = [each for each in last_tries if each is not goal and each.status != "satisfied"]
    served = {session.goal_id, *(turn.goal_id for turn in (latest, working) if turn)}
    is_past = bool(
        goal and (goal.id not in served or session.last_outcome in ("rolled_back", "partly_rolled_back"))
    )
    return Facts(
        session, tally, store.pending_plans([session]).get(session.id), latest, working, goal, unmet, is_past
    )
