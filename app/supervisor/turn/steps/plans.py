"""The steps that write a plan to the record. Each is safe to repeat after a crash."""

from app.core.cycle import Halted, Plan, PlanSettled, SettlePlan
from app.core.failures import Stopped
from app.core.family import is_split_by, split_in
from app.core.frames import PlanDecision, PlanSubmitted
from app.core.goal import Goal
from app.core.turn.events import PlanStored
from app.core.turn.state import SubmitPlan
from app.store.records import StoredPlan
from app.supervisor.record.outbox import announce, relayed_transaction
from app.supervisor.record.updates import note_planning, resolve_plan, settle_split
from app.supervisor.turn.running import RunningTurn


def submit_plan(turn: RunningTurn, step: SubmitPlan) -> PlanStored:
    state = turn.state
    with relayed_transaction(turn.service, turn.lease.session_id, "submit_plan", turn.lease) as tx:
        plan = tx.plan(turn_id=state.id, run=state.run_number)
        if plan is None:
            if tx.session.turn_id != state.id:
                raise Stopped
            generation = tx.session.plan_generation + 1
            plan = StoredPlan(
                tx.session.id, generation, state.id, state.run_number, state.cycle.request, step.text
            )
            tx.add(plan)
            tx.set(plan_generation=generation, plan_pending=True)
            note_planning(tx, state.id, True)
            announce(tx, PlanSubmitted(generation, step.text), state.id)
    return PlanStored(Plan(plan.generation, plan.text))


def settle_plan(turn: RunningTurn, step: SettlePlan) -> PlanSettled | Halted:
    state, generation = turn.state, step.plan.generation
    with relayed_transaction(turn.service, turn.lease.session_id, "settle_plan", turn.lease) as tx:
        if tx.session.cancelled_through >= state.number:
            return Halted("cancelled")
        # A plan that no run may follow stays pending.
        goal = tx.get(Goal, state.goal_id) if state.goal_id else None
        if halt := turn.halt_by_goal(goal):
            return halt
        decision: PlanDecision = "accepted" if step.feedback is None else "rejected"
        if resolve_plan(tx, generation, decision, "reviewer", state.id):
            note_planning(tx, state.id, decision == "rejected")
            if goal and goal.awaits_split and decision == "accepted":
                goal = settle_split(tx, goal, split_in(step.plan.text, goal))
        plan = tx.plan(generation=generation)
    # Read back, since this step may have won already, before a crash.
    split = bool(goal and step.feedback is None and is_split_by(goal, step.plan.text))
    return PlanSettled(split) if plan and plan.decided_by == "reviewer" else Halted("superseded")
