"""One advance of a goal: gather the evidence, ask the judge, and store what follows in one transaction."""

import time
from dataclasses import replace
from typing import Any

import structlog

from app.core import digest, prompts
from app.core import goal as rules
from app.core.evidence import Evidence
from app.core.failures import Fault, Outage, Stopped, Unavailable
from app.core.goal import CHECKS_JUDGE, FINISHED, Advance, Goal, PauseCause, continuation_prompt
from app.core.text import clip
from app.core.usage import Usage
from app.core.verdicts import parse_judgement
from app.core.waiting import Wait
from app.live.lease import MAX_ATTEMPTS, Lease
from app.store.records import Session, StoredAdvance, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.leasing import GAVE_UP_REASON, leased
from app.supervisor.maintenance.notifications import notify_of_goal
from app.supervisor.record import updates
from app.supervisor.record.outbox import relay, relayed_transaction
from app.supervisor.service import Service
from app.supervisor.step_context import StepContext

# The judge sees the diff of this many turns, so that its input does not grow with the goal.
RECENT_TURNS = 10

log = structlog.get_logger()


def advance_goal(service: Service, session_id: str, goal_id: str) -> None:
    def work(lease: Lease) -> None:
        session = lease.persist(lambda: service.store.get(Session, session_id))
        goal = lease.persist(lambda: service.store.get(Goal, goal_id))
        if session.next_task != lease.task:
            lease.persist(lambda: relay(service, session, lease.token))
            lease.release()
        elif goal.wait and goal.wait.until > time.time():
            lease.release(goal.wait.until)
        else:
            lease.release(GoalAdvance(service, lease, session, goal).hold())

    with structlog.contextvars.bound_contextvars(goal_id=goal_id):
        leased(service, session_id, f"advance_goal {goal_id}", work)


class GoalAdvance:
    def __init__(self, service: Service, lease: Lease, session: Session, goal: Goal) -> None:
        self._service, self._lease, self._session, self._goal = service, lease, session, goal
        self._context = StepContext(service, lease, session.options, self._spend)
        self._usage = Usage()
        self._evidence = Evidence()

    def hold(self) -> float:
        """Returns when the session's next task is due."""
        result = self._result()
        self._lease.flush()
        self._lease.persist(lambda: self._record(result))
        return result.until if isinstance(result, Wait) else 0

    def _result(self) -> Advance | Wait | None:
        goal, failure, verdict = self._goal, None, None
        try:
            try:
                verdict = self._ask_judge()
            except Outage as outage:
                return self._context.next_wait(outage, goal.wait)
        except Stopped:
            return None
        except Exception as error:
            if not isinstance(error, Fault | Unavailable):
                log.exception("advance_failed")
            failure = Fault(self._context.safe(str(error)))

        def judge(_: Goal) -> object:
            if failure:
                raise failure
            return verdict

        # Judging the same turn again, on a resume, must not count it again.
        return rules.advance_goal(
            replace(goal, turns_used=goal.turns_used - (not goal.uncounted_turn)), judge
        )

    def _ask_judge(self) -> dict[str, Any]:
        context, session, goal = self._context, self._session, self._goal
        if self._lease.crashes >= MAX_ATTEMPTS:
            raise Fault(GAVE_UP_REASON)
        context.prepare()
        commands = tuple(dict.fromkeys((*session.options.checks, *goal.checks)))
        tampered = context.workspace.tampered()
        self._evidence = evidence = Evidence(context.run_checks(commands, "goal"), tampered)
        if goal.judge == CHECKS_JUDGE:
            return rules.judge_by_checks(evidence)
        first_recent = max(goal.first_turn, session.last_turn - RECENT_TURNS + 1)
        whole = context.workspace.changes(goal.first_turn, session.last_turn)
        recent = (
            whole
            if first_recent == goal.first_turn
            else context.workspace.changes(first_recent, session.last_turn)
        )
        question = digest.goal_digest(
            prompts.build_goal_prompt(goal.intent, goal.criteria),
            goal.baseline,
            whole,
            context.safe_changes(recent),
            evidence,
            session.memory.last_words,
        )
        questions = (question, prompts.JUDGE_RETRY)
        asked = context.consult(goal.judge, prompts.JUDGE_INSTRUCTIONS, (), None, questions, parse_judgement)
        if asked.reading is None:
            raise Fault(f"its reply was unreadable, twice. It said: {clip(asked.history[-1].text, 1000)}")
        return rules.weigh_judgement(asked.reading, evidence)

    def _record(self, result: Advance | Wait | None) -> None:
        with relayed_transaction(self._service, self._session.id, self._lease) as tx:
            goal = tx.get(Goal, self._goal.id)
            if goal.status in FINISHED:
                return
            goal = tx.update(goal, usage=goal.usage + self._usage)
            if tx.session.version != self._session.version:
                return  # the user acted meanwhile, or another worker got here first
            if isinstance(result, Advance):
                self._apply(tx, goal, result)
            elif result:
                tx.update(goal, wait=result)
                updates.mark_waiting(tx, None, result.until, result.reason)

    def _apply(self, tx: SessionTransaction, goal: Goal, advance: Advance) -> None:
        status, reason, verdict = advance.status, advance.paused_reason, advance.verdict
        used = (
            goal.turn_budget - advance.turns_remaining
            if status in ("active", "abandoned")
            else goal.turns_used
        )
        cause: PauseCause | None = "error" if status == "paused" else None
        if status == "active" and verdict:
            if reason := rules.budget_obstacle(goal, goal.usage):
                status, cause = "paused", "budget"
            elif reason := rules.stall_obstacle(goal, verdict, self._service.settings.stall_turns):
                status, cause = "paused", "stall"
            elif tx.session.plan_pending and tx.session.options.plan_approval == "human":
                status, cause, reason = "paused", "question", prompts.PLAN_OPEN_REASON
        tx.set(waiting=False, attention=reason)
        goal = updates.update_goal(
            tx,
            goal,
            status=status,
            paused_reason=reason,
            paused_cause=cause,
            turns_used=used,
            uncounted_turn=goal.uncounted_turn and used == goal.turns_used,
            last_verdict=verdict or goal.last_verdict,
            advances=goal.advances + 1,
            wait=None,
        )
        turn = _continue(tx, goal) if status == "active" else None
        checks, turn_id = self._evidence.checks, turn.id if turn else None
        tx.add(
            StoredAdvance(goal.id, goal.advances, status, verdict, reason, used, checks, self._usage, turn_id)
        )
        if not turn:
            notify_of_goal(self._service, tx, goal)

    def _spend(self, usage: Usage) -> None:
        self._usage += usage


def _continue(tx: SessionTransaction, goal: Goal) -> Turn:
    verdict = goal.last_verdict
    not_before = time.time() + verdict.wait_seconds if verdict and verdict.wait_seconds else None
    turn = updates.queue_turn(
        tx, "continuation", continuation_prompt(goal), goal_id=goal.id, not_before=not_before
    )
    if verdict and not_before:
        updates.mark_waiting(tx, turn.id, not_before, f"The judge asked for a wait: {verdict.reason}")
    return turn
