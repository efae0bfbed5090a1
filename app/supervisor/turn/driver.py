"""One task's share of a turn: the first run, or one round. It takes the steps that the state asks for."""

import time
from contextlib import nullcontext
from dataclasses import replace

import structlog

from app.core.causes import Reason
from app.core.cycle import Finish, Halted, ReviewPlan, ReviewWork, SettlePlan
from app.core.doubts import with_doubts
from app.core.failures import Fault, Outage, Stopped, TaskFailed, Unavailable
from app.core.frames import AutopilotPlanAccepted, AutopilotPrompted
from app.core.tasks import turn_task
from app.core.turn.events import Delayed, StepResult
from app.core.turn.state import (
    ApplyWaivers,
    MeasureBaseline,
    Prepare,
    RunAgent,
    RunChecks,
    SubmitPlan,
    TakeSnapshot,
)
from app.core.waiting import Wait
from app.disk import outage_while_full
from app.live.lease import MAX_ATTEMPTS, Lease, LeaseLost
from app.processes.slots import NoSlot, slot
from app.supervisor.leasing import GAVE_UP, NOTHING_TO_DO, leased
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.updates import mark_waiting
from app.supervisor.service import Service
from app.supervisor.turn import saved_state
from app.supervisor.turn.end import finish_turn
from app.supervisor.turn.running import RunningTurn
from app.supervisor.turn.start import start_turn
from app.supervisor.turn.steps import agent, plans, review, workspace

VERDICTS: dict[type, str] = {AutopilotPrompted: "sent back; ", AutopilotPlanAccepted: "plan accepted; "}
LONGEST_SLOT_RETRY_S = 10

log = structlog.get_logger()


def run_turn(service: Service, session_id: str, turn_id: str, round_: int = 0) -> str:
    def work(lease: Lease) -> str:
        # If even giving up has failed, the saved state may be the cause.
        saved = saved_state.load(lease.state) if lease.state and lease.crashes <= MAX_ATTEMPTS else None
        # Until its state is first saved, a turn has done nothing that it cannot do again.
        state = saved or lease.persist(lambda: start_turn(service, lease, turn_id))
        if state is None:
            return NOTHING_TO_DO
        lease.serve_turn(state.id, state.number)
        turn = RunningTurn(service, lease, state)
        while lease.held:
            lease.persist(lambda: take_step(turn))
        return _result(turn, round_)

    with structlog.contextvars.bound_contextvars(turn_id=turn_id):
        return leased(service, session_id, turn_task(turn_id, round_), work)


def _result(turn: RunningTurn, round_: int) -> str:
    """Codes and counts only: no text of an agent's or a user's goes to Flower."""
    if ended := turn.ended:
        cause = f" ({ended.cause})" if ended.cause else ""
        if ended.outcome == "error" or ended.cause == GAVE_UP.cause:
            raise TaskFailed(f"turn {ended.number} ended as {ended.outcome}{cause}")
        return with_doubts(f"turn {ended.number} ended as {ended.outcome}{cause}", ended.doubts)
    if turn.state.cycle.round == round_:
        wait = turn.state.wait
        return "handed over" if not wait else "waits for max_agents" if wait.for_slot else "waits"
    verdict = next((VERDICTS[type(frame)] for frame in turn.told if type(frame) in VERDICTS), "")
    return f"{verdict}the agent ran"


def take_step(turn: RunningTurn) -> None:
    step, wait = turn.state.step, turn.state.wait
    if isinstance(step, Finish):
        finish_turn(turn, step)
        log.info("turn_finished", outcome=step.outcome)
    elif halt := _halt(turn):
        turn.apply(halt)
    elif turn.lease.handing_over:
        turn.put_down(0)
    elif wait and wait.until > time.time():
        _record_wait(turn, wait)
        turn.put_down(wait.until)
    elif result := _attempt(turn):
        turn.apply(result)


def _halt(turn: RunningTurn) -> Halted | None:
    lease, step = turn.lease, turn.state.step
    if lease.cancelled:
        return Halted("cancelled")
    if isinstance(step, ReviewPlan) and lease.plan_generation > step.plan.generation:
        return Halted("superseded")
    return Halted("human", GAVE_UP) if lease.crashes >= MAX_ATTEMPTS else None


def _attempt(turn: RunningTurn) -> StepResult | Delayed | None:
    """None means that the step was stopped, by a cancel or a hand-over, or waits for a slot."""
    try:
        try:
            settings, heavy = turn.service.settings, _needs_a_slot(turn)
            with outage_while_full(settings.home), slot(settings) if heavy else nullcontext():
                if turn.state.wait:
                    _record_wait(turn, None)
                return _perform(turn)
        except NoSlot as full:
            _wait_for_slot(turn, str(full))
            return None
        except Outage as outage:
            return Delayed(turn.next_wait(outage, turn.state.wait))
    except Stopped:
        if not (turn.lease.cancelled or turn.lease.handing_over):
            raise LeaseLost from None
        return None
    except Fault as fault:
        return Halted("error", Reason(fault.cause, turn.safe(str(fault))))
    except Unavailable, LeaseLost:
        raise
    except Exception as error:
        log.exception("step_failed")
        text = turn.safe(f"The service failed: {error!r}. Its log has the details.")
        return Halted("error", Reason("step_failed", text))


def _perform(turn: RunningTurn) -> StepResult:
    match step := turn.state.step:
        case Prepare():
            return workspace.prepare(turn)
        case MeasureBaseline():
            return workspace.measure_baseline(turn, step)
        case RunAgent():
            return agent.run_agent(turn, step)
        case TakeSnapshot():
            return workspace.take_snapshot(turn)
        case RunChecks():
            return workspace.run_checks(turn)
        case ApplyWaivers():
            return workspace.apply_waivers(turn, step)
        case SubmitPlan():
            return plans.submit_plan(turn, step)
        case SettlePlan():
            return plans.settle_plan(turn, step)
        case ReviewWork() | ReviewPlan():
            return review.review(turn, step)
        case Finish():
            raise ValueError("A finished turn has no step to take")


def _needs_a_slot(turn: RunningTurn) -> bool:
    """Whether the step starts an agent, checks or a clone's setup."""
    options = turn.state.options
    match turn.state.step:
        case Prepare():
            return options.isolated or bool(options.setup)
        case ReviewWork() | ReviewPlan():
            return turn.service.roster.is_agent(options.reviewer)
        case step:
            return isinstance(step, MeasureBaseline | RunAgent | RunChecks)


def _wait_for_slot(turn: RunningTurn, reason: str) -> None:
    """Says so once, and tries again the less often, the longer it has waited. It never gives up."""
    wait, now = turn.state.wait, time.time()
    if not (wait and wait.for_slot):
        if wait:
            _record_wait(turn, None)
        wait = replace(wait or Wait(), until=now, reason=reason, for_slot=True)
        turn.apply(Delayed(wait))
    _record_wait(turn, wait)
    turn.put_down(now + min(0.5 + (now - wait.until) / 8, LONGEST_SLOT_RETRY_S))


def _record_wait(turn: RunningTurn, wait: Wait | None) -> None:
    """Have the record say that the turn waits, or that it runs again. A repeat changes nothing."""
    with relayed_transaction(turn.service, turn.lease.session_id, "record_wait", turn.lease) as tx:
        if tx.session.turn_id != turn.state.id:
            raise LeaseLost
        if wait and not tx.session.waiting:
            mark_waiting(tx, turn.state.id, None if wait.for_slot else wait.until, wait.reason)
        elif not wait:
            tx.update_turn(turn.state.id, status="running")
            tx.set(waiting=False)
