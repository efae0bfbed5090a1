"""What a user can do to a goal."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from app.core import prompts
from app.core.failures import Conflict, Invalid
from app.core.goal import CHECKS_JUDGE, FINISHED, Goal
from app.store.ledger import Ledger
from app.store.records import Receipt, Session, new_id
from app.supervisor import bookkeeping as books
from app.supervisor import limits
from app.supervisor.relay import change
from app.supervisor.service import Service
from app.supervisor.sessions import require_usable


def create_goal(service: Service, session_id: str, receipt: Receipt | None = None, **given: Any) -> Goal:
    judge = _choose_judge(service, service.store.get(Session, session_id), given.pop("judge", None))
    with change(service, session_id) as ledger:
        if earlier := books.already_created(ledger, receipt):
            return ledger.get(Goal, earlier)
        session = ledger.session
        goal = Goal(new_id(), session_id, time.time(), judge=judge, first_turn=session.last_turn + 1, **given)
        prompt = prompts.build_goal_prompt(goal.intent, goal.criteria)
        limits.check_text(service.settings, "intent", prompt)
        limits.check_count(service.settings, "max_goal_turns", "turn_budget", goal.turn_budget)
        limits.check_queue(service.settings, session)
        if judge == CHECKS_JUDGE and not (goal.checks or session.options.checks):
            raise Invalid('"checks" needs a check, on the goal or on its session.', "judge")
        if session.goal_id:
            raise Conflict(
                f"This session already has the live goal {session.goal_id}. Abandon that one first."
            )
        ledger.add(goal)
        books.announce_goal(ledger, goal)
        books.queue_turn(ledger, "goal", prompt, goal_id=goal.id)
        books.keep_receipt(ledger, receipt, goal.id)
    return goal


def change_goal(
    service: Service, goal_id: str, criteria: Sequence[str] = (), checks: Sequence[str] = (), **budgets: Any
) -> Goal:
    """Criteria and checks are added to those that the goal has."""
    with _change_live(service, goal_id) as (ledger, goal):
        criteria = tuple(dict.fromkeys((*goal.criteria, *criteria)))
        checks = tuple(dict.fromkeys((*goal.checks, *checks)))
        limits.check_text(service.settings, "criteria", prompts.build_goal_prompt(goal.intent, criteria))
        turn_budget = budgets.get("turn_budget", goal.turn_budget)
        limits.check_count(service.settings, "max_goal_turns", "turn_budget", turn_budget)
        if turn_budget <= goal.turns_used:
            raise Invalid(f"must be above {goal.turns_used}, the turns already used.", "turn_budget")
        goal = books.update_goal(ledger, goal, criteria=criteria, checks=checks, **budgets)
        for turn in ledger.unfinished_turns():
            if turn.origin == "continuation" and not turn.started_at:
                ledger.update(turn, prompt=continuation_prompt(goal))
    return goal


def pause(service: Service, goal_id: str) -> Goal:
    """A run that is under way may finish, and no other starts."""
    with _change_live(service, goal_id) as (ledger, goal):
        if goal.status == "active" or goal.awaits_answer:
            goal = books.pause_goal(ledger, goal, "user", "Paused by the user.")
    return goal


def resume(service: Service, goal_id: str) -> Goal:
    with _change_live(service, goal_id) as (ledger, goal):
        if goal.status == "paused":
            goal = books.resume_goal(ledger, goal)
    return goal


def abandon(service: Service, goal_id: str) -> Goal:
    with _change_live(service, goal_id) as (ledger, goal):
        books.drop_queued(ledger, lambda turn: turn.is_goals_own, "cancelled", "The goal was abandoned.")
        for turn in ledger.unfinished_turns():
            if turn.is_goals_own:
                ledger.set(cancelled_through=max(turn.number, ledger.session.cancelled_through))
        ledger.set(attention=None)
        return books.update_goal(ledger, goal, status="abandoned", paused_reason=None, paused_cause=None)


def advance_now(service: Service, goal_id: str) -> Goal:
    """Cut a wait short. An active goal with no turn is always due to be judged."""
    with _change_live(service, goal_id) as (ledger, goal):
        if goal.status != "active":
            raise Conflict("The goal is paused. Resuming it judges it.")
        if any(turn.started_at for turn in ledger.unfinished_turns()):
            raise Conflict("A turn is running. The goal advances when it ends.")
        books.drop_queued(
            ledger, lambda turn: turn.is_goals_own, "superseded", "The goal was advanced early."
        )
        ledger.set(waiting=False)
        return ledger.update(goal, wait=None)


def continuation_prompt(goal: Goal) -> str:
    reason = goal.last_verdict.reason if goal.last_verdict else ""
    return prompts.build_continuation_prompt(
        goal.intent, goal.criteria, reason, goal.turn_budget - goal.turns_used
    )


@contextmanager
def _change_live(service: Service, goal_id: str) -> Iterator[tuple[Ledger, Goal]]:
    with change(service, service.store.get(Goal, goal_id).session_id) as ledger:
        goal = ledger.get(Goal, goal_id)
        if goal.status in FINISHED:
            raise Conflict(f"The goal has finished as {goal.status}, and stays so. Start a new one.")
        yield ledger, goal


def _choose_judge(service: Service, session: Session, name: str | None) -> str:
    settings, options = service.settings, session.options
    name = name or settings.judge or settings.model or options.reviewer
    if name != CHECKS_JUDGE:
        name = service.roster.choose_adviser(name, "judge", options.agent)
        require_usable(service, name, "judge", options)
    return name
