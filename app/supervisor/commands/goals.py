"""What a user can do to a goal."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from app.core import prompts
from app.core.causes import Reason
from app.core.failures import Conflict, Invalid
from app.core.family import split_turn
from app.core.goal import (
    BUDGET_CHANGED,
    CHECKS_JUDGE,
    FINISHED,
    Goal,
    continuation_prompt,
    retrying,
    spent_budget,
)
from app.core.subgoals import Family, Subgoal, check_subgoals
from app.store.records import Receipt, Session, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.commands import limits
from app.supervisor.commands.sessions import require_usable
from app.supervisor.record import updates
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.subgoals import place_of, require_open_to_work
from app.supervisor.service import Service
from app.workspace.admission import admit_subgoals

ABANDONED = Reason("goal_abandoned", "The goal was abandoned.")
ADVANCED_EARLY = Reason("user_acted_first", "The goal was advanced early.")


def create_goal(service: Service, session_id: str, receipt: Receipt | None = None, **given: Any) -> Goal:
    session = service.store.get(Session, session_id)
    judge = _choose_judge(service, session, given.pop("judge", None))
    if given.keys() & {"subgoals", "split", "parallel"}:
        given["subgoals"] = _admitted_subgoals(service, session, judge, given)
    with relayed_transaction(service, session_id, "create_goal") as tx:
        if earlier := updates.already_created(tx, receipt):
            return tx.get(Goal, earlier)
        session = tx.session
        goal = Goal(new_id(), session_id, time.time(), judge=judge, first_turn=session.last_turn + 1, **given)
        goal = retrying(goal, tx.latest_goal())
        require_open_to_work(tx)
        if tx.parent and (place := place_of(tx)) and tx.parent.session.goal_id == place[0].id:
            goal = replace(goal, parent_goal_id=place[0].id)  # another try at the subgoal
        prompt = prompts.build_goal_prompt(goal.intent, goal.criteria)
        limits.check_text(service.settings, "intent", prompt)
        limits.check_count(service.settings, "max_goal_turns", "turn_budget", goal.turn_budget)
        limits.check_queue(service.settings, session)
        may_have_checks = session.options.named_commands or "checks" in (session.options.project.unread or ())
        if judge == CHECKS_JUDGE and not (goal.checks or goal.subgoals or may_have_checks):
            raise Invalid('"checks" needs a check, on the goal or on its session.', "judge")
        if session.goal_id:
            raise Conflict(
                f"This session already has the live goal {session.goal_id}. Abandon that one first."
            )
        tx.add(goal)
        updates.announce_goal(tx, goal)
        if goal.subgoals:
            updates.note_title(tx, prompt)
            tx.set(family=Family.of(goal.id, goal.subgoals), attention=None)
        else:
            asked = split_turn(goal) if goal.split else {"prompt": prompt}
            updates.queue_turn(tx, "goal", goal_id=goal.id, **asked)
        updates.keep_receipt(tx, receipt, goal.id)
    return goal


def change_goal(
    service: Service, goal_id: str, criteria: Sequence[str] = (), checks: Sequence[str] = (), **budgets: Any
) -> Goal:
    """Criteria and checks are added to those that the goal has."""
    with _change_live(service, goal_id) as (tx, goal):
        criteria = tuple(dict.fromkeys((*goal.criteria, *criteria)))
        checks = tuple(dict.fromkeys((*goal.checks, *checks)))
        limits.check_text(service.settings, "criteria", prompts.build_goal_prompt(goal.intent, criteria))
        turn_budget = budgets.get("turn_budget", goal.turn_budget)
        limits.check_count(service.settings, "max_goal_turns", "turn_budget", turn_budget)
        if turn_budget <= goal.turns_used:
            raise Invalid(f"must be above {goal.turns_used}, the turns already used.", "turn_budget")
        changed = replace(goal, criteria=criteria, checks=checks, **budgets)
        goal = updates.update_goal(tx, goal, _with_current_pause(service, tx, changed))
        for turn in tx.unfinished_turns():
            if turn.origin == "continuation" and not (turn.started_at or turn.plan):
                tx.update(turn, prompt=continuation_prompt(goal))
        for child, live in updates.live_children(tx, goal) if "turn_budget" in budgets else ():
            updates.update_goal(child, live, replace(live, turn_budget=max(turn_budget, live.turns_used + 1)))
    return goal


def pause(service: Service, goal_id: str) -> Goal:
    """A run that is under way may finish, and no other starts."""
    with _change_live(service, goal_id) as (tx, goal):
        if goal.status == "active" or goal.awaits_answer:
            goal = updates.pause_goal(tx, goal, Reason("goal_paused", "Paused by the user."))
    return goal


def resume(service: Service, goal_id: str) -> Goal:
    with _change_live(service, goal_id) as (tx, goal):
        if goal.status == "paused":
            limits.check_budgets(service, tx.session, goal)
            goal = updates.resume_goal(tx, goal)
    return goal


def abandon(service: Service, goal_id: str) -> Goal:
    with _change_live(service, goal_id) as (tx, goal):
        for child, live in updates.live_children(tx, goal):
            _abandon(child, live)
        return _abandon(tx, tx.get(Goal, goal_id) if goal.subgoals else goal)


def advance_now(service: Service, goal_id: str) -> Goal:
    """Cut a wait short. An active goal with no turn is always due to be judged."""
    with _change_live(service, goal_id) as (tx, goal):
        if goal.status != "active":
            raise Conflict("The goal is paused. Resuming it judges it.")
        if tx.session.awaits_subgoals:
            raise Conflict("Its subgoals are under way. The goal advances when all have landed.")
        if any(turn.started_at for turn in tx.unfinished_turns()):
            raise Conflict("A turn is running. The goal advances when it ends.")
        updates.drop_queued(tx, lambda turn: turn.is_goals_own, "superseded", ADVANCED_EARLY)
        tx.set(waiting=False)
        updates.have_checks_run_again(tx)
        return tx.update(goal, wait=None)


def _abandon(tx: SessionTransaction, goal: Goal) -> Goal:
    updates.drop_queued(tx, lambda turn: turn.is_goals_own, "cancelled", ABANDONED)
    for turn in tx.unfinished_turns():
        if turn.is_goals_own:
            tx.set(cancelled_through=max(turn.number, tx.session.cancelled_through))
    tx.set(attention=None)
    return updates.update_goal(tx, goal, goal.unpaused("abandoned"))


def _admitted_subgoals(
    service: Service, session: Session, judge: str, given: dict[str, Any]
) -> tuple[Subgoal, ...]:
    listed, split = given.get("subgoals"), given.get("split")
    if listed is None and not split:
        if "parallel" in given:
            raise Invalid("is for a goal with `subgoals` or `split`.", "parallel")
        return ()
    field = "split" if split else "subgoals"
    if split and listed is not None:
        raise Invalid("Give the subgoals, or have them drafted with `split`, but not both.", field)
    if session.parent_id:
        raise Invalid("A subgoal cannot be split again.", field)
    subgoals = tuple(_subgoal(number, each) for number, each in enumerate(listed or (), 1))
    if not split:
        check_subgoals(subgoals, judge == CHECKS_JUDGE)
        texts = (text for each in subgoals for text in (each.intent, *each.criteria, *each.checks))
        limits.check_text(service.settings, field, "".join(texts))
    admit_subgoals(service.settings, session.options, field)
    return subgoals


def _subgoal(number: int, given: dict[str, Any]) -> Subgoal:
    criteria, checks, after = (tuple(given.get(name) or ()) for name in ("criteria", "checks", "after"))
    return Subgoal(number, given["intent"], criteria, checks, after)


def _with_current_pause(service: Service, tx: SessionTransaction, goal: Goal) -> Goal:
    """A pause for a budget tells of the budgets as they are now."""
    if goal.paused_cause != "budget":
        return goal
    measurable = service.roster.measurable(tx.session.options.agent)
    reason = spent_budget(goal, goal.usage + measurable) or BUDGET_CHANGED
    if tx.session.attention and tx.session.attention_cause == goal.cause:
        updates.set_attention(tx, reason)
    return goal.paused(reason)


@contextmanager
def _change_live(service: Service, goal_id: str) -> Iterator[tuple[SessionTransaction, Goal]]:
    with relayed_transaction(service, service.store.get(Goal, goal_id).session_id, "change_goal") as tx:
        goal = tx.get(Goal, goal_id)
        if goal.status in FINISHED:
            raise Conflict(f"The goal has finished as {goal.status}, and stays so. Start a new one.")
        yield tx, goal


def _choose_judge(service: Service, session: Session, name: str | None) -> str:
    name = service.roster.choose_judge(name, session.options.reviewer)
    if name != CHECKS_JUDGE:
        require_usable(service, name, "judge", session.options)
    return name
