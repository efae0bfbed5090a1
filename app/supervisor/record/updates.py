"""The changes to turns, plans and goals that several use cases share, each with its frames."""

import time
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from typing import Any, get_args

from app.core.causes import Reason
from app.core.failures import Conflict
from app.core.family import following
from app.core.frames import (
    Decider,
    Frame,
    PlanDecision,
    PlanResolved,
    TurnFinished,
    TurnQueued,
    TurnStarted,
    TurnWaiting,
)
from app.core.goal import FINISHED, PAUSED, Goal
from app.core.outcomes import Origin, Outcome
from app.core.subgoal_lists import SplitPlan
from app.core.subgoals import Family
from app.core.text import clip
from app.store.records import Failure, Receipt, SessionOutcome, Turn, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.record.outbox import announce
from app.supervisor.record.subgoals import save_subgoals
from app.supervisor.record.views import GoalUpdated

TITLE_CHARS = 120
PREVIEW_CHARS = 600


def queue_turn(tx: SessionTransaction, origin: Origin, prompt: str, **details: Any) -> Turn:
    session = tx.session
    turn = Turn(new_id(), session.id, session.last_turn + 1, origin, prompt, **details)
    tx.add(turn)
    tx.set(
        last_turn=turn.number,
        unfinished_turns=session.unfinished_turns + 1,
        turn_id=session.turn_id or turn.id,
        waiting=session.waiting and bool(session.turn_id),
        attention=None,
        memory=replace(session.memory, planning=turn.plan),
    )
    note_title(tx, prompt)
    announce_queued(tx, turn)
    return turn


def note_title(tx: SessionTransaction, prompt: str) -> None:
    if not tx.session.title:
        tx.set(title=" ".join(prompt.lstrip()[: TITLE_CHARS * 2].partition("\n\n")[0].split())[:TITLE_CHARS])


def note_planning(tx: SessionTransaction, turn_id: str, planning: bool) -> None:
    """This turn has entered or left plan mode. One that is queued behind it has the last word."""
    session = tx.session
    if session.turn_id in (None, turn_id) and session.unfinished_turns <= 1:
        tx.set(memory=replace(session.memory, planning=planning))


def note_outcome(tx: SessionTransaction, outcome: SessionOutcome | None) -> None:
    """A goal outranks the turns beside it: each can be done, and the goal not met."""
    if not tx.session.goal_id:
        tx.set(last_outcome=outcome)
    _note_failure(tx, outcome)


def _note_failure(tx: SessionTransaction, ending: str | None) -> None:
    """Each ending replaces the last. A bad one needs the user until they dismiss it."""
    tx.set(failure=ending if ending in get_args(Failure) else None, failure_dismissed=False)


def set_attention(tx: SessionTransaction, reason: Reason | None) -> None:
    """Say why a person is needed, or that none is."""
    tx.set(attention=reason and reason.text, attention_cause=reason and reason.cause)


def announce_queued(tx: SessionTransaction, turn: Turn) -> None:
    announce(tx, TurnQueued(turn.number, turn.origin, clip(turn.prompt, PREVIEW_CHARS)), turn.id)


def announce_started(tx: SessionTransaction, turn: Turn) -> None:
    announce(tx, TurnStarted(turn.number, turn.origin), turn.id)


def mark_waiting(tx: SessionTransaction, turn_id: str | None, until: float | None, reason: str) -> None:
    """Without a turn, it is the goal's judge that waits."""
    if turn_id:
        tx.update_turn(turn_id, status="waiting")
    tx.set(waiting=True)
    announce(tx, TurnWaiting(datetime.fromtimestamp(until, UTC) if until else None, reason), turn_id)


def end_turn(
    tx: SessionTransaction,
    turn_id: str,
    outcome: Outcome,
    reason: Reason | None,
    frames: Sequence[Frame] = (),
    **results: Any,
) -> Turn:
    if reason:
        results |= {"reason": reason.text, "cause": reason.cause}
    turn = tx.update_turn(turn_id, status="finished", outcome=outcome, finished_at=time.time(), **results)
    left = tx.session.unfinished_turns - 1
    tx.set(unfinished_turns=left)
    if tx.session.turn_id == turn.id:
        tx.set(turn_id=tx.turn_after(turn).id if left else None, waiting=False)
    for frame in frames:
        announce(tx, frame, turn.id)
    announce_finished(tx, turn)
    return turn


def announce_finished(tx: SessionTransaction, turn: Turn) -> None:
    told = {each.name: getattr(turn, each.name) for each in fields(TurnFinished)}
    announce(tx, replace(TurnFinished(**told), usage=turn.usage.shown()), turn.id)


def drop_queued(
    tx: SessionTransaction, which: Callable[[Turn], bool], outcome: Outcome, reason: Reason
) -> None:
    for turn in tx.unfinished_turns():
        if not turn.started_at and which(turn):
            end_turn(tx, turn.id, outcome, reason)


def resolve_plan(
    tx: SessionTransaction, generation: int, decision: PlanDecision, by: Decider, turn_id: str | None
) -> bool:
    if not tx.decide_plan(generation, decision, by):
        return False
    tx.set(plan_generation=generation + 1, plan_pending=False, attention=None)
    announce(tx, PlanResolved(generation, decision, by), turn_id)
    return True


def update_goal(tx: SessionTransaction, before: Goal, after: Goal) -> Goal:
    goal = tx.save(before, after)
    announce_goal(tx, goal)
    return goal


def announce_goal(tx: SessionTransaction, goal: Goal) -> None:
    if tx.session.goal_id in (None, goal.id):
        active = goal.status == "active"
        tx.set(
            goal_id=None if goal.status in FINISHED else goal.id,
            goal_active=active,
            last_outcome=None if active else goal.status,
        )
        _note_failure(tx, "out_of_turns" if goal.is_out_of_turns else goal.status)
    announce(tx, GoalUpdated.model_validate(goal))
    if tx.parent and goal.parent_goal_id:
        _tell_parent(tx.parent, tx.parent.get(Goal, goal.parent_goal_id), goal)


def _tell_parent(tx: SessionTransaction, parent: Goal, child: Goal) -> None:
    """A family that waited for this subgoal goes on with it."""
    rows = (following(each, child) for each in parent.subgoals if each.session_id == child.session_id)
    parent = save_subgoals(tx, parent, rows)
    if child.status == "active" and parent.cause in ("subgoal_asks", "subgoal_stopped"):
        tx.set(attention=None)
        update_goal(tx, parent, parent.unpaused("active"))


def live_children(tx: SessionTransaction, goal: Goal) -> list[tuple[SessionTransaction, Goal]]:
    """The subgoals whose own goals are active or paused."""
    begun = (each for each in goal.subgoals if each.state in ("working", "waiting", "asks", "paused"))
    children = (tx.child(each.session_id) for each in begun if each.session_id)
    return [(child, live) for child in children if (live := child.live_goal())]


def pause_goal(tx: SessionTransaction, goal: Goal, reason: Reason) -> Goal:
    drop_queued(tx, lambda turn: turn.is_goals_own, "cancelled", PAUSED)
    for child, live in live_children(tx, goal):
        if live.status == "active":
            pause_goal(child, live, PAUSED)
            goal = tx.get(Goal, goal.id)
    return update_goal(tx, goal, goal.paused(reason))


def have_checks_run_again(tx: SessionTransaction) -> None:
    """They may depend on more than the files."""
    tx.set(memory=replace(tx.session.memory, just_checked=False))


def resume_goal(tx: SessionTransaction, goal: Goal) -> Goal:
    have_checks_run_again(tx)
    tx.set(attention=None, waiting=tx.session.waiting and bool(tx.session.turn_id))
    # They take their turn among the `parallel`. One that asks still waits for its answer.
    paused = (each for each in goal.subgoals if each.state == "paused")
    goal = save_subgoals(tx, goal, (replace(each, state="waiting", reason=None) for each in paused))
    return update_goal(tx, goal, replace(goal.unpaused("active"), idle_turns=0))


def settle_split(tx: SessionTransaction, goal: Goal, plan: SplitPlan | None) -> Goal:
    """Without a plan that splits it, the goal runs as it is."""
    if plan is None:
        return update_goal(tx, goal, replace(goal, split=False))
    criteria = tuple(dict.fromkeys((*goal.criteria, *plan.criteria)))
    tx.set(family=Family.of(goal.id, plan.subgoals), memory=replace(tx.session.memory, planning=False))
    return update_goal(tx, goal, replace(goal, subgoals=plan.subgoals, criteria=criteria))


def earlier_result(stored: Receipt | None, receipt: Receipt | None) -> str | None:
    """The id of what this idempotency key already created."""
    if not (stored and receipt):
        return None
    if stored.fingerprint != receipt.fingerprint:
        raise Conflict("This Idempotency-Key was used with a different body.", "Idempotency-Key")
    return stored.resource_id


def already_created(tx: SessionTransaction, receipt: Receipt | None) -> str | None:
    return earlier_result(tx.receipt(receipt.key), receipt) if receipt else None


def keep_receipt(tx: SessionTransaction, receipt: Receipt | None, resource_id: str) -> None:
    if receipt:
        tx.add(replace(receipt, session_id=tx.session.id, resource_id=resource_id))
