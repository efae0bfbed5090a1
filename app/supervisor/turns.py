"""What a user can do to a session's turns: send one, decide a plan, cancel."""

from dataclasses import replace
from typing import Any

from app.core import prompts
from app.core.failures import Conflict
from app.core.frames import Frame
from app.store.ledger import Ledger
from app.store.records import Origin, PlanStatus, Receipt, Session, StoredPlan, Turn
from app.supervisor import bookkeeping as books
from app.supervisor import limits
from app.supervisor.relay import announce, change
from app.supervisor.service import Service


def submit_turn(
    service: Service, session_id: str, prompt: str, plan: bool, receipt: Receipt | None = None
) -> Turn:
    limits.check_text(service.settings, "prompt", prompt)
    with change(service, session_id) as ledger:
        if earlier := books.already_created(ledger, receipt):
            return ledger.get(Turn, earlier)
        turn = _queue_for_user(service, ledger, "user", prompt, plan=plan)
        books.keep_receipt(ledger, receipt, turn.id)
    return turn


def decide_plan(
    service: Service,
    session_id: str,
    generation: int,
    accept: bool,
    feedback: str = "",
    receipt: Receipt | None = None,
) -> Turn | None:
    """Returns the turn that follows from the decision. A bare rejection has none."""
    limits.check_text(service.settings, "feedback", feedback)
    with change(service, session_id) as ledger:
        if (earlier := books.already_created(ledger, receipt)) is not None:
            return ledger.get(Turn, earlier) if earlier else None
        plan = ledger.plan(generation=generation)
        decision: PlanStatus = "accepted" if accept else "rejected"
        if not (plan and books.resolve_plan(ledger, generation, decision, "user", plan.turn_id)):
            raise Conflict(_why_stale(plan, generation), "generation")
        turn = None
        if accept:
            prompt = prompts.paragraphs(prompts.build_implement_prompt(plan.request, plan.text), feedback)
            turn = _queue_for_user(service, ledger, "plan_accept", prompt)
        elif feedback.strip():
            prompt = prompts.build_plan_revision_prompt(feedback)
            request = prompts.paragraphs(plan.request, f"The user's feedback on an earlier plan:\n{feedback}")
            turn = _queue_for_user(service, ledger, "plan_reject", prompt, plan=True, request=request)
        else:
            books.note_planning(ledger, plan.turn_id, False)
            books.note_outcome(ledger, "dismissed")
            if (goal := ledger.live_goal()) and goal.awaits_answer:
                books.pause_goal(ledger, goal, "question", prompts.PLAN_REJECTED_REASON)
        books.keep_receipt(ledger, receipt, turn.id if turn else "")
    return turn


def cancel(service: Service, session_id: str) -> Session:
    with change(service, session_id) as ledger:
        # Only this question offers to cancel the plan. Stopping a planning agent gives it no leave to write.
        if (ledger.session.attention or "").startswith(prompts.AUTOPILOT_PLAN_DRAFTING_REASON):
            ledger.set(memory=replace(ledger.session.memory, planning=False))
        if ledger.session.turn_id:
            books.note_outcome(ledger, "cancelled")
        elif ledger.session.attention and not ledger.session.plan_pending:
            books.note_outcome(ledger, "dismissed")
            announce(ledger, Frame("turn_dismissed"))
        ledger.set(cancelled_through=ledger.session.last_turn, attention=None)
        books.drop_queued(ledger, lambda _: True, "cancelled", "Cancelled before it started.")
        goal = ledger.live_goal()
        if goal and (goal.status == "active" or goal.awaits_answer):
            books.pause_goal(ledger, goal, "cancel", "Cancelled by the user.")
    return ledger.session


def _queue_for_user(service: Service, ledger: Ledger, origin: Origin, prompt: str, **details: Any) -> Turn:
    limits.check_queue(service.settings, ledger.session)
    if goal := ledger.live_goal():
        reason = "A user's turn came first."
        books.drop_queued(ledger, lambda turn: turn.origin == "continuation", "superseded", reason)
        if goal.awaits_answer:
            books.resume_goal(ledger, goal)
    return books.queue_turn(ledger, origin, prompt, **details)


def _why_stale(plan: StoredPlan | None, generation: int) -> str:
    if plan is None:
        return f"{generation} names no plan of this session."
    return f"{generation} is stale: that plan was already {plan.status} by the {plan.decided_by}."
