"""Carrying out the steps that the cycle asks for."""

from dataclasses import replace

from app.agents.interface import RunRequest, RunResult
from app.core import digest, prompts
from app.core.cycle import Event, Halted, Plan, PlanSettled, Reviewed, Run, RunEnded, SettlePlan, weigh
from app.core.digest import RunReport
from app.core.evidence import Changes, Evidence
from app.core.failures import Fault, Stopped
from app.core.frames import Frame
from app.core.goal import Goal, budget_obstacle
from app.core.text import clip
from app.core.usage import CUT_OFF_USAGE, Usage
from app.core.verdicts import Verdict, parse_review
from app.live.lease import Lease
from app.store.records import PlanStatus, StoredPlan
from app.supervisor.record.outbox import announce, relayed_transaction
from app.supervisor.record.updates import note_planning, resolve_plan
from app.supervisor.record.views import UsageView
from app.supervisor.service import Service
from app.supervisor.step_context import REPLY_CHARS, StepContext
from app.supervisor.turn.recorder import Recorder
from app.supervisor.turn.state import Progress

PAUSED = Halted("cancelled", "The goal was paused.")


class Steps:
    def __init__(self, service: Service, lease: Lease, progress: Progress) -> None:
        self._service, self._lease, self._progress = service, lease, progress
        self.context = StepContext(service, lease, progress.options, self._spend)

    def run(self, run: Run) -> Event:
        progress = self._progress
        if progress.ran is None:
            if halt := self._forbids_run(self._goal()):
                return halt
            if not progress.prepared:
                self._prepare()
            result = self._run_agent(run)
            self._note_changes(run)
            progress.ran = result
            if result.plan or progress.options.checks:
                self._lease.commit(progress.dump(), progress.task)
        ended = self._conclude(progress.ran)
        progress.runs += 1
        progress.plan_mode = ended.plan_mode
        progress.ran, progress.run_begun, progress.prompt_sent, progress.activity = None, False, False, ""
        return ended

    def review(self, plan: Plan | None) -> Event:
        progress, cycle = self._progress, self._progress.cycle
        if (goal := self._goal()) and goal.status == "paused":
            return PAUSED
        start = {"round": cycle.round, "limit": cycle.limit, "subject": "plan" if plan else "work"}
        self._lease.emit(Frame("autopilot_review_start", start))
        room = digest.review_room(progress.review_history)
        question = prompts.paragraphs(
            "" if progress.review_history else digest.opening(cycle.request, progress.known_checks),
            digest.plan_digest(progress.unreviewed, plan.text, room)
            if plan
            else digest.work_digest(
                progress.unreviewed, progress.changes, progress.evidence, room, self._unapproved()
            ),
        )
        asked = self.context.consult(
            progress.options.reviewer,
            prompts.REVIEWER_INSTRUCTIONS,
            progress.review_history,
            progress.review_conversation,
            (question, prompts.REVIEW_RETRY),
            parse_review,
        )
        progress.review_history, progress.review_conversation = asked.history, asked.conversation
        progress.unreviewed = ()
        if plan is None:
            progress.unapproved_since = 0
        unreadable = (
            f"The reviewer's reply was unreadable, twice. It said: {clip(asked.history[-1].text, 1000)}"
        )
        verdict = asked.reading or Verdict("human", unreadable)
        verdict = replace(verdict, body=clip(verdict.body, REPLY_CHARS))
        return Reviewed(
            verdict if plan else weigh(verdict, progress.evidence, progress.changes.file_count > 0)
        )

    def settle_plan(self, step: SettlePlan) -> Event:
        progress, generation = self._progress, step.plan.generation
        with relayed_transaction(self._service, self._lease.session_id, self._lease) as tx:
            if tx.session.cancelled_through >= progress.number:
                return Halted("cancelled")
            # A plan that no run may follow stays pending.
            if progress.goal_id and (halt := self._forbids_run(tx.get(Goal, progress.goal_id))):
                return halt
            decision: PlanStatus = "accepted" if step.feedback is None else "rejected"
            if resolve_plan(tx, generation, decision, "reviewer", progress.turn_id):
                note_planning(tx, progress.turn_id, decision == "rejected")
            plan = tx.plan(generation=generation)
        # Read back, since this step may have won already, before a crash.
        if not (plan and plan.decided_by == "reviewer"):
            return Halted("superseded")
        progress.plan_mode = decision == "rejected"
        return PlanSettled()

    def _unapproved(self) -> Changes:
        """Or "continue" after a cancel would end as done, on work that no review has seen."""
        first, last = self._progress.unapproved_since, self._progress.number - 1
        return self.context.safe_changes(self.context.workspace.changes(first, last)) if first else Changes()

    def _goal(self) -> Goal | None:
        goal_id = self._progress.goal_id
        return self._service.store.get(Goal, goal_id) if goal_id else None

    def _forbids_run(self, goal: Goal | None) -> Halted | None:
        progress = self._progress
        if goal is None:
            return None
        if goal.status == "paused":
            return PAUSED
        spent = goal.usage + progress.usage + self._service.roster.measurable(progress.options.agent)
        obstacle = goal.status == "active" and budget_obstacle(goal, spent)
        progress.over_budget = bool(obstacle)
        return Halted("human", obstacle) if obstacle else None

    def _prepare(self) -> None:
        progress = self._progress
        self.context.prepare()
        known = {check.command for check in progress.known_checks}
        new = [command for command in progress.options.checks if command not in known]
        progress.known_checks += self.context.run_checks(new, "baseline")
        progress.briefed = progress.briefed and not new
        progress.prepared = True

    def _run_agent(self, run: Run) -> RunResult:
        progress, context, stop = self._progress, self.context, self._lease.stop
        # The planning conversation is kept until a fresh one has been prompted.
        afresh = run.purpose == "implement" and not progress.prompt_sent
        conversation = None if afresh else progress.conversation
        prompt = prompts.build_resume_prompt(run.prompt) if progress.prompt_sent else run.prompt
        if run.purpose == "request":
            prompt = prompts.paragraphs(prompt, progress.missed)
        if not (conversation and progress.briefed):
            checks, options = progress.evidence.checks or progress.known_checks, progress.options
            prompt = prompts.paragraphs(
                prompt, prompts.build_briefing(checks, options.protect, options.sandbox)
            )
        if progress.prompt_sent and self._lease.crashes:
            self._spend(CUT_OFF_USAGE)
        progress.run_begun = True
        context.workspace.begin_run(progress.number, progress.runs + 1, stop)
        if stop.is_set():
            raise Stopped
        start = {"run": progress.runs + 1, "purpose": run.purpose, "plan_mode": run.plan_mode}
        self._lease.emit(Frame("run_start", {**start, "resumed": progress.prompt_sent, "prompt": run.prompt}))
        recorder, result = Recorder(context, progress), None
        try:
            with context.timed():
                request = RunRequest(prompt, conversation, run.plan_mode, context.secrets)
                result = self._service.roster.agent(progress.options.agent, context.workspace).run(
                    request, recorder, stop
                )
        finally:
            recorder.close(completed=result is not None)
            progress.activity = str(recorder.activity)
            progress.last_words = str(recorder.words).strip() or progress.last_words
            end = {"completed": result is not None, "usage": UsageView.model_validate(recorder.usage)}
            self._lease.emit(Frame("run_end", {"run": progress.runs + 1, **end}))
        progress.briefed = True
        limit = self._service.settings.max_prompt_bytes
        if result.plan and len(result.plan) > limit:
            raise Fault(f"The agent's plan is over the limit of {limit} bytes (max_prompt_bytes).")
        return result

    def _note_changes(self, run: Run) -> None:
        progress = self._progress
        changes = self.context.workspace.end_run(progress.number, progress.runs + 1)
        injected = None if run.purpose == "request" else run.prompt
        progress.unreviewed += (
            RunReport(injected, progress.activity, self.context.safe_changes(changes.run)),
        )
        progress.changes = replace(changes.turn, patch="")
        progress.evidence = replace(progress.evidence, tampered=changes.tampered)

    def _conclude(self, result: RunResult) -> RunEnded:
        progress = self._progress
        if result.plan:
            return RunEnded(self._submit_plan(result.plan), plan_mode=True)
        if not result.plan_mode:
            checks = self.context.run_checks(progress.options.checks, "run")
            progress.evidence = Evidence(checks, progress.evidence.tampered)
            if checks and progress.options.protect:  # a check may have rewritten a protected file
                warnings = self.context.workspace.changes(progress.number, progress.number).warnings
                progress.changes = replace(progress.changes, warnings=warnings)
        return RunEnded(plan_mode=result.plan_mode)

    def _submit_plan(self, text: str) -> Plan:
        progress, run = self._progress, self._progress.runs + 1
        with relayed_transaction(self._service, self._lease.session_id, self._lease) as tx:
            plan = tx.plan(turn_id=progress.turn_id, run=run)
            if plan is None:
                session = tx.session
                if session.turn_id != progress.turn_id:
                    raise Stopped
                generation = session.plan_generation + 1
                plan = StoredPlan(session.id, generation, progress.turn_id, run, progress.cycle.request, text)
                tx.add(plan)
                tx.set(plan_generation=generation, plan_pending=True)
                note_planning(tx, progress.turn_id, True)
                announce(tx, Frame("plan_submitted", {"generation": generation, "text": text}), plan.turn_id)
        return Plan(plan.generation, plan.text)

    def _spend(self, usage: Usage) -> None:
        self._progress.usage += usage
