"""Keeps a split goal's rows and spend in step with its subgoals' own goals."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from app.core.failures import Conflict
from app.core.goal import Goal
from app.core.subgoals import Family, Subgoal
from app.core.usage import Usage
from app.store.records import Turn
from app.store.transaction import SessionTransaction
from app.supervisor.record.outbox import announce
from app.supervisor.record.standing import standing_turns
from app.supervisor.record.tallying import count_usage
from app.supervisor.record.views import SubgoalUpdated

_BUSY = {
    "ready": "This subgoal is met, and waits to land",
    "landing": "This subgoal is landing",
    "landed": "This subgoal has landed",
    "rolled_back": "This subgoal has landed",
}


def save_subgoals(tx: SessionTransaction, goal: Goal, changed: Iterable[Subgoal]) -> Goal:
    """`tx` is the parent's. Listeners hear of each row that is new."""
    news = {each.number: each for each in changed if each not in goal.subgoals}
    if not news:
        return goal
    rows = {each.number: each for each in goal.subgoals} | news
    goal = tx.update(goal, subgoals=tuple(rows.values()))
    if tx.session.goal_id == goal.id or (tx.session.family and tx.session.family.goal_id == goal.id):
        tx.set(family=Family.of(goal.id, goal.subgoals))
    for each in news.values():
        announce(tx, SubgoalUpdated.of(goal, each))
    return goal


def place_of(tx: SessionTransaction) -> tuple[Goal, Subgoal] | None:
    """The split goal and the row that this session works on, if any."""
    latest = tx.latest_goal() if tx.parent else None
    if not (tx.parent and latest and latest.parent_goal_id):
        return None
    parent = tx.parent.get(Goal, latest.parent_goal_id)
    return next(((parent, each) for each in parent.subgoals if each.session_id == tx.session.id), None)


def require_open_to_work(tx: SessionTransaction) -> None:
    """What is checked for a landing must be what lands, and a landed subgoal has no clone."""
    if not (tx.parent and (place := place_of(tx))):
        return
    parent, subgoal = place
    is_left = subgoal.state == "ready" and tx.parent.session.goal_id != parent.id
    if subgoal.state in _BUSY and not is_left:
        raise Conflict(f"{_BUSY[subgoal.state]}. Work in its parent, the session {parent.session_id[:8]}.")


def charge_parent(tx: SessionTransaction, child: Goal, usage: Usage) -> None:
    """A split goal's spend is that of its whole family."""
    if tx.parent and child.parent_goal_id:
        parent = tx.parent.get(Goal, child.parent_goal_id)
        rows = tuple(
            replace(each, usage=each.usage + usage) if each.session_id == child.session_id else each
            for each in parent.subgoals
        )
        tx.parent.update(parent, usage=parent.usage + usage, subgoals=rows)
        count_usage(tx.parent, usage)


def follow_rollback(tx: SessionTransaction, turns: Sequence[Turn]) -> None:
    """A rollback takes landings out of the files, and its undo brings them back."""
    if tx.session.family:
        goal = tx.get(Goal, tx.session.family.goal_id)
        standing = {each.id for each in standing_turns(turns, intact=True)}
        landed = (each for each in goal.subgoals if each.has_landed)
        save_subgoals(
            tx,
            goal,
            (replace(it, state="landed" if it.turn_id in standing else "rolled_back") for it in landed),
        )


def require_deletable(tx: SessionTransaction) -> None:
    """A subgoal's session can go while its family is at rest."""
    if tx.parent and (place := place_of(tx)) and not place[1].has_landed and tx.parent.session.next_task:
        raise Conflict(f"Its parent {tx.parent.session.id[:8]} is working. Cancel that first.")


def forget_child(tx: SessionTransaction) -> None:
    """A subgoal that has not landed starts anew when its parent is resumed."""
    if tx.parent and (place := place_of(tx)):
        parent, subgoal = place
        if not subgoal.has_landed:
            subgoal = replace(subgoal, state="waiting", reason=None, turns_taken=0)
        save_subgoals(tx.parent, parent, [replace(subgoal, session_id=None, goal_id=None)])
