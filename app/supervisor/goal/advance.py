"""One advance of a goal: gather the evidence, ask the judge, and store what follows in one transaction."""

import time
from dataclasses import replace
from typing import Any

import structlog

from app.core import digest, prompts
from app.core import goal as rules
from app.core.doubts import Doubt, ranked, with_doubts
from app.core.evidence import Evidence
from app.core.failures import Fault, NotHandedBack, Outage, SetupFailed, Stopped, TaskFailed, Unavailable
from app.core.family import split_turn
from app.core.goal import CHECKS_JUDGE, FINISHED, Advance, Goal
from app.core.judgement import weigh_criteria, weigh_findings
from app.core.review.changes import FileChange
from app.core.review.coverage import summarised_paths, unreviewed_doubts
from app.core.tasks import goal_task
from app.core.turn.ending import after_judgement
from app.core.usage import Usage
from app.core.verdicts import parse_judgement
from app.core.waiting import Wait
from app.disk import outage_while_full
from app.live.lease import MAX_ATTEMPTS, Lease
from app.store.records import Session, StoredAdvance, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.consulting import Brief, Consultant
from app.supervisor.goal.evidence import GoalEvidence
from app.supervisor.leasing import GAVE_UP, NOTHING_TO_DO, leased
from app.supervisor.maintenance.notifications import notify_of_goal
from app.supervisor.record import updates
from app.supervisor.record.outbox import relay, relayed_transaction
from app.supervisor.record.subgoals import charge_parent
from app.supervisor.record.tallying import count_advance, count_usage
from app.supervisor.service import Service
from app.supervisor.step_context import StepContext

BRIEF = Brief(prompts.JUDGE_INSTRUCTIONS, prompts.JUDGE_RETRY, parse_judgement)

log = structlog.get_logger()


def advance_goal(service: Service, session_id: str, goal_id: str) -> str:
    def work(lease: Lease) -> str:
        session = lease.persist(lambda: service.store.get(Session, session_id))
        goal = lease.persist(lambda: service.store.get(Goal, goal_id))
        if session.next_task != lease.task:
            lease.persist(lambda: relay(service, session, "catch_up", lease.token))
            lease.release()
            return NOTHING_TO_DO
        if goal.wait and goal.wait.until > time.time():
            lease.release(goal.wait.until)
            return "waits"
        advance = GoalAdvance(service, lease, session, goal)
        due = advance.carry_out()
        lease.release(due)
        return _told(advance.advanced) if advance.advanced else "waits" if due else NOTHING_TO_DO

    with structlog.contextvars.bound_contextvars(goal_id=goal_id):
        return leased(service, session_id, goal_task(goal_id), work)


def _told(goal: Goal) -> str:
    if goal.cause == "judge_failed":
        raise TaskFailed(f"goal {goal.status} ({goal.cause})")
    status = "not yet met" if goal.status == "active" else goal.status
    return with_doubts(f"goal {status}" + (f" ({goal.cause})" if goal.cause else ""), goal.doubts)


class GoalAdvance(StepContext):
    def __init__(self, service: Service, lease: Lease, session: Session, goal: Goal) -> None:
        self._options = rules.with_goal_checks(session.options, goal)
        super().__init__(service, lease, self._options)
        self._session, self._goal = session, goal
        self.advanced: Goal | None = None  # set once the advance is on the record
        self._usage = Usage()
        self._evidence = Evidence()
        self._coverage = goal.coverage
        self._unreviewed: tuple[Doubt, ...] | None = None  # known once the judge has answered

    def carry_out(self) -> float:
        """Returns when the session's next task is due."""
        result = self._result()
        self.lease.flush()
        self.lease.persist(lambda: self._record(result))
        return result.until if isinstance(result, Wait) else 0

    def spend(self, usage: Usage) -> None:
        self._usage += usage

    def _result(self) -> Advance | Wait | None:
        try:
            try:
                with outage_while_full(self.service.settings.home):
                    verdict = self._ask_judge()
            except Outage as outage:
                return self.next_wait(outage, self._goal.wait)
        except Stopped:
            return None
        except Exception as error:
            if not isinstance(error, Fault | Unavailable):
                log.exception("advance_failed")
            failed = rules.judge_failed(rules.before_counting(self._goal), why := self.safe(str(error)))
            if isinstance(error, NotHandedBack | SetupFailed):
                return replace(failed, paused_reason=why, cause=error.cause)
            return failed
        return rules.advance_goal(rules.before_counting(self._goal), lambda _: verdict)

    def _ask_judge(self) -> dict[str, Any]:
        session, goal = self._session, self._goal
        if self.lease.crashes >= MAX_ATTEMPTS:
            raise Fault(GAVE_UP.text)
        if session.memory.unheard and not (goal.turns_taken or goal.subgoals):
            return dict(rules.NOT_BEGUN)  # a turn meets the cause again, and names it
        self.prepare_workspace()
        if self._options.isolated:
            self._hand_back()
        gathering = GoalEvidence(self, session, goal, self._options)
        self._evidence = evidence = gathering.gather()
        files = self.file_changes(goal.first_turn, {})
        since = goal.coverage.unreviewed_since
        unreviewed = {each.path for each in self._changes_since(since, files)} if since else set()
        shown: list[FileChange] = []
        if goal.judge == CHECKS_JUDGE:
            verdict = rules.judge_by_checks(evidence if self._options.named_commands else Evidence())
        else:
            verdict, shown = self._consult(files, goal.coverage.unseen(files, unreviewed))
            if verdict["ok"]:
                self._evidence = evidence = gathering.with_waivers(evidence, verdict["reason"])
            verdict = rules.weigh_judgement(
                weigh_criteria(verdict, goal.criteria, goal.last_verdict), evidence
            )
        self._coverage = goal.coverage.after_judgement(files, shown)
        unseen = [each.path for each in self._coverage.unseen(files, unreviewed)]
        self._unreviewed = unreviewed_doubts(unseen, summarised_paths(files))
        return weigh_findings(verdict, session.memory.findings)

    def _hand_back(self) -> None:
        """A goal is not met while its last commit has not reached the user."""
        store, session = self.service.store, self._session
        for turn in store.turns(session.id, 1, newest_first=True):
            if turn.cause != "not_published":
                return
            try:
                published = self.workspace.finish_turn(turn.number, "Add later edits", self.lease.stop)
            except Fault as fault:
                raise NotHandedBack(f"The work was not handed back: {fault}") from None
            branch, commit = (published.branch, published.commit) if published else (None, None)
            with store.transaction(session.id) as tx:
                tx.update(turn, branch=branch, commit=commit, cause=None, reason=None)
                if tally := tx.session.tally:
                    tx.set(tally=replace(tally, reason=None))

    def _changes_since(self, turn: int, whole: list[FileChange]) -> list[FileChange]:
        return whole if turn <= self._goal.first_turn else self.file_changes(turn, {})

    def _consult(
        self, files: list[FileChange], unseen: list[FileChange]
    ) -> tuple[dict[str, Any], list[FileChange]]:
        """The model's verdict, and the files that it was shown."""
        goal, memory = self._goal, self._session.memory
        judge = Consultant(self, goal.judge, BRIEF, goal.first_turn)
        background = digest.Background(
            request=prompts.number_criteria(goal.intent, goal.criteria),
            rules=self.project_rules(),
            baseline=goal.baseline,
            findings=memory.findings,
            warnings=self.workspace.changes(goal.first_turn, self._session.last_turn).warnings,
            evidence=self._evidence,
            may_waive=not self._options.autopilot,
        )

        def attempt() -> tuple[dict[str, Any], list[FileChange]]:
            question, shown = digest.goal_question(
                background, files, unseen, memory.last_words, goal.last_verdict, judge.room()
            )
            asked = judge.ask(question)
            if asked.reading is None:
                raise Fault(f"its reply was unreadable, twice. It said: {asked.history[-1].text}")
            return asked.reading, shown

        return judge.within_context(attempt)

    def _record(self, result: Advance | Wait | None) -> None:
        with relayed_transaction(self.service, self._session.id, "record_advance", self.lease) as tx:
            goal = tx.get(Goal, self._goal.id)
            if goal.status in FINISHED:
                return
            goal = tx.update(goal, usage=goal.usage + self._usage)
            count_usage(tx, self._usage)
            charge_parent(tx, goal, self._usage)
            if tx.session.version != self._session.version:
                return  # the user acted meanwhile, or another worker got here first
            if isinstance(result, Advance):
                self._apply(tx, goal, result)
            elif result:
                tx.update(goal, wait=result)
                updates.mark_waiting(tx, None, result.until, result.reason)

    def _apply(self, tx: SessionTransaction, before: Goal, advance: Advance) -> None:
        plan_awaits_user = tx.session.plan_pending and tx.session.options.plan_approval == "human"
        goal = rules.after_advance(before, advance, self.service.settings.stall_turns, plan_awaits_user)
        if self._unreviewed is not None:
            others = (each for each in self._evidence.doubts if each.kind != "unreviewed")
            goal = replace(goal, coverage=self._coverage, doubts=ranked((*others, *self._unreviewed)))
        goal, memory = after_judgement(goal, tx.session.memory, self._evidence, self._options.autopilot)
        tx.set(waiting=False, memory=memory)
        updates.set_attention(tx, goal.pause)
        self.advanced = updates.update_goal(tx, before, goal)
        count_advance(tx, goal, self._evidence.checks)
        turn = _continue(tx, goal) if goal.status == "active" else None
        told = (goal.status, advance.verdict, goal.paused_reason, goal.turns_used, self._evidence.checks)
        tx.add(StoredAdvance(goal.id, goal.advances, *told, self._usage, turn.id if turn else None))
        if not turn:
            notify_of_goal(self.service, tx, goal)


def _continue(tx: SessionTransaction, goal: Goal) -> Turn:
    verdict = goal.last_verdict
    not_before = time.time() + verdict.wait_seconds if verdict and verdict.wait_seconds else None
    asked = split_turn(goal) if goal.awaits_split else {"prompt": rules.continuation_prompt(goal)}
    turn = updates.queue_turn(tx, "continuation", goal_id=goal.id, not_before=not_before, **asked)
    if verdict and not_before:
        updates.mark_waiting(tx, turn.id, not_before, f"The judge asked for a wait: {verdict.reason}")
    return turn
