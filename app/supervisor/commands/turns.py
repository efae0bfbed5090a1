"""What a user can do to a session's turns: send one, decide a plan, cancel."""

from dataclasses import replace
from typing import Any

from app.core import prompts
from app.core.causes import Reason
from app.core.failures import Conflict
from app.core.family import split_in
from app.core.frames import PlanDecision, TurnDismissed
from app.core.outcomes import Origin
from app.core.turn.ending import CANCELLED
from app.store.records import Receipt, Session, StoredPlan, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.commands import limits
from app.supervisor.record import updates
from app.supervisor.record.outbox import announce, relayed_transaction
from app.supervisor.record.subgoals import require_open_to_work
from app.supervisor.service import Service


def submit_turn(
    service: Service, session_id: str, prompt: str, plan: bool, receipt: Receipt | None = None
) -> Turn:
    limits.check_text(service.settings, "prompt", prompt)
    with relayed_transaction(service, session_id, "submit_turn") as tx:
        if earlier := updates.already_created(tx, receipt):
            return tx.get(Turn, earlier)
        turn = _queue_for_user(service, tx, "user", prompt, plan=plan)
        updates.keep_receipt(tx, receipt, turn.id)
    return turn


def decide_plan(
    service: Service,
    session_id: str,
    generation: int,
    accept: bool,
    feedback: str = "",
    receipt: Receipt | None = None,
) -> Turn | None:
    """Returns the turn that follows from the decision. A bare rejection has none, nor has a split."""
    limits.check_text(service.settings, "feedback", feedback)
    with relayed_transaction(service, session_id, "decide_plan") as tx:
        if (earlier := updates.already_created(tx, receipt)) is not None:
            return tx.get(Turn, earlier) if earlier else None
        plan = tx.plan(generation=generation)
        decision: PlanDecision = "accepted" if accept else "rejected"
        if not (plan and updates.resolve_plan(tx, generation, decision, "user", plan.turn_id)):
            raise Conflict(_why_stale(plan, generation), "generation")
        turn, goal, split = None, tx.live_goal(), None
        if goal and goal.awaits_split and (accept or not feedback.strip()):
            split = split_in(plan.text, goal) if accept else None
            goal = updates.settle_split(tx, goal, split)
        if goal and split:
            if goal.awaits_answer:
                limits.check_budgets(service, tx.session, goal)
                updates.resume_goal(tx, goal)
        elif accept:
            prompt = prompts.paragraphs(prompts.build_implement_prompt(plan.request, plan.text), feedback)
            turn = _queue_for_user(service, tx, "plan_accept", prompt)
        elif feedback.strip():
            prompt = prompts.build_plan_revision_prompt(feedback)
            request = prompts.paragraphs(plan.request, f"The user's feedback on an earlier plan:\n{feedback}")
            turn = _queue_for_user(service, tx, "plan_reject", prompt, plan=True, request=request)
        else:
            updates.note_planning(tx, plan.turn_id, False)
            updates.note_outcome(tx, "dismissed")
            if goal and goal.paused_cause == "question":
                updates.pause_goal(tx, goal, Reason("plan_rejected", prompts.PLAN_REJECTED_REASON))
        updates.keep_receipt(tx, receipt, turn.id if turn else "")
    return turn


def cancel(service: Service, session_id: str, dismissing_turn: int | None = None) -> Session:
    """With `dismissing_turn`, only if the session has been at rest since that turn."""
    with relayed_transaction(service, session_id, "cancel") as tx:
        if dismissing_turn is not None and (tx.session.next_task or tx.session.last_turn != dismissing_turn):
            raise Conflict("The session has gone on since then, so nothing was dismissed.")
        _cancel(tx)
    return tx.session


def _cancel(tx: SessionTransaction) -> None:
    # Only this question offers to cancel the plan. Stopping a planning agent gives it no leave to write.
    if tx.session.attention and tx.session.attention_cause == "drafting":
        tx.set(memory=replace(tx.session.memory, planning=False))
    if tx.session.turn_id:
        updates.note_outcome(tx, "cancelled")
    elif tx.session.attention and not tx.session.plan_pending:
        updates.note_outcome(tx, "dismissed")
        tx.set(memory=replace(tx.session.memory, matters=()))
        announce(tx, TurnDismissed())
    tx.set(cancelled_through=tx.session.last_turn, attention=None)
    updates.drop_queued(tx, lambda _: True, "cancelled", Reason("cancelled", "Cancelled before it started."))
    if (goal := tx.live_goal()) and (children := updates.live_children(tx, goal)):
        for child, _ in children:
            _cancel(child)
        goal = tx.live_goal()
    if goal and (goal.status == "active" or goal.paused_cause == "question"):
        updates.pause_goal(tx, goal, CANCELLED)
    tx.set(failure_dismissed=True)


def _queue_for_user(
    service: Service, tx: SessionTransaction, origin: Origin, prompt: str, **details: Any
) -> Turn:
    limits.check_queue(service.settings, tx.session)
    require_open_to_work(tx)
    if goal := tx.live_goal():
        reason = Reason("user_acted_first", "A user's turn came first.")
        updates.drop_queued(tx, lambda turn: turn.origin == "continuation", "superseded", reason)
        if goal.awaits_answer:
            limits.check_budgets(service, tx.session, goal)
            updates.resume_goal(tx, goal)
    return updates.queue_turn(tx, origin, prompt, **details)


def _why_stale(plan: StoredPlan | None, generation: int) -> str:
    if plan is None:
        return f"{generation} names no plan of this session."
    return f"{generation} is stale: that plan was already {plan.status} by the {plan.decided_by}."
