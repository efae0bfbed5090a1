"""One task's share of a turn: the first run, or one round. Every step is committed before the next begins."""

import time

import structlog

from app.core.cycle import Event, Finish, Halted, ReviewPlan, ReviewWork, Run, SettlePlan, advance_cycle
from app.core.failures import Fault, Outage, Stopped, Unavailable
from app.core.waiting import Wait
from app.live.lease import MAX_ATTEMPTS, Lease, LeaseLost
from app.supervisor.leasing import GAVE_UP_REASON, leased
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.updates import mark_waiting
from app.supervisor.service import Service
from app.supervisor.turn.end import finish_turn
from app.supervisor.turn.start import start_turn
from app.supervisor.turn.state import Progress
from app.supervisor.turn.steps import Steps

log = structlog.get_logger()


def run_turn(service: Service, session_id: str, turn_id: str, round_: str | None = None) -> None:
    def work(lease: Lease) -> None:
        # If even giving up has failed, the saved state may be the cause.
        saved = Progress.load(lease.state) if lease.state and lease.crashes <= MAX_ATTEMPTS else None
        # A turn's state is first saved just before its agent is prompted. Until then it can start again.
        progress = saved or lease.persist(lambda: start_turn(service, lease, turn_id))
        if progress is None:
            return
        lease.serve_turn(progress.turn_id, progress.number)
        driver = Driver(service, lease, progress)
        while lease.held:
            lease.persist(driver.take_step)

    with structlog.contextvars.bound_contextvars(turn_id=turn_id):
        leased(
            service, session_id, f"run_round {turn_id} {round_}" if round_ else f"run_turn {turn_id}", work
        )


class Driver:
    def __init__(self, service: Service, lease: Lease, progress: Progress) -> None:
        self._service, self._lease, self._progress = service, lease, progress
        self._steps = Steps(service, lease, progress)

    def take_step(self) -> None:
        step = self._progress.cycle.step
        if isinstance(step, Finish):
            finish_turn(self._steps.context, self._progress, step)
            log.info("turn_finished", outcome=step.outcome)
        elif event := self._halt() or self._attempt(step):
            self._commit(event)

    def _halt(self) -> Halted | None:
        lease, step = self._lease, self._progress.cycle.step
        if lease.cancelled:
            return Halted("cancelled")
        if isinstance(step, ReviewPlan) and lease.plan_generation > step.plan.generation:
            return Halted("superseded")
        if lease.crashes >= MAX_ATTEMPTS:
            return Halted("human", GAVE_UP_REASON)
        return None

    def _attempt(self, step: Run | ReviewWork | ReviewPlan | SettlePlan) -> Event | None:
        """None means that the step is not over: it waits, is handed over, or has a cancel to heed."""
        progress, context = self._progress, self._steps.context
        if self._lease.handing_over:
            self._put_down(0)
            return None
        if progress.wait and progress.wait.until > time.time():
            self._show(progress.wait)
            self._put_down(progress.wait.until)
            return None
        try:
            try:
                self._show(None)
                return self._perform(step)
            except Outage as outage:
                progress.wait = context.next_wait(outage, progress.wait)
                self._lease.commit(progress.dump(), progress.task, progressed=True)
        except Stopped:
            if not (self._lease.cancelled or self._lease.handing_over):
                raise LeaseLost from None
        except Fault as fault:
            return Halted("error", context.safe(str(fault)))
        except (Unavailable, LeaseLost):
            raise
        except Exception as error:
            log.exception("step_failed")
            return Halted("error", context.safe(f"The service failed: {error!r}. Its log has the details."))
        return None

    def _perform(self, step: Run | ReviewWork | ReviewPlan | SettlePlan) -> Event:
        match step:
            case Run():
                return self._steps.run(step)
            case ReviewWork():
                return self._steps.review(None)
            case ReviewPlan(plan):
                return self._steps.review(plan)
            case SettlePlan():
                return self._steps.settle_plan(step)

    def _commit(self, event: Event) -> None:
        progress, before = self._progress, self._progress.cycle
        progress.cycle, frames = advance_cycle(before, event)
        progress.wait = None
        overrulable = not isinstance(event, Halted)
        plan = before.step.plan if overrulable and isinstance(before.step, ReviewPlan) else None
        answer = self._lease.commit(
            progress.dump(),
            progress.task,
            frames,
            unless_cancelled=overrulable,
            plan_generation=plan.generation if plan else None,
            progressed=overrulable,
            release_until=0 if progress.cycle.round > before.round else None,
        )
        if answer != "ok":
            progress.cycle = before
            self._commit(Halted(answer))

    def _show(self, wait: Wait | None) -> None:
        """Have the record say that the turn waits, or that it runs again."""
        progress = self._progress
        if progress.shown_wait == wait and (wait or not progress.wait):
            return
        with relayed_transaction(self._service, self._lease.session_id, self._lease) as tx:
            if tx.session.turn_id != progress.turn_id:
                raise LeaseLost
            if wait:
                mark_waiting(tx, progress.turn_id, wait.until, wait.reason)
            else:
                tx.update_turn(progress.turn_id, status="running")
                tx.set(waiting=False)
        progress.shown_wait = wait

    def _put_down(self, until: float) -> None:
        self._lease.commit(self._progress.dump(), self._progress.task, release_until=until)
