"""A turn as a pure function, from a state and an event to the next state and its effects."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from app.core import cycle
from app.core.causes import Reason
from app.core.commits.message import split_message
from app.core.cycle import Halted, PlanSettled, Reviewed, ReviewPlan, ReviewWork, Run, RunEnded, SettlePlan
from app.core.digest import RunReport
from app.core.doubts import lasting, ranked
from app.core.evidence import Changes, Evidence
from app.core.evidence_prompts import list_obstacles
from app.core.fallback import with_limit, without_limit
from app.core.frames import AgentLimited, AgentReady, Frame, ReviewPart
from app.core.futility import RUNS_TO_GET_A_PROGRAM, missing_program
from app.core.options import SessionOptions
from app.core.performer import Performer, with_performers
from app.core.text import clip
from app.core.turn.events import (
    AgentFinished,
    AgentPrompted,
    AgentStopped,
    BaselineMeasured,
    ChecksFinished,
    ContextLearned,
    Delayed,
    Event,
    HostBlocked,
    LimitReached,
    OptionsChanged,
    PartReviewed,
    PlanStored,
    Prepared,
    ReviewerAnswered,
    SnapshotTaken,
    Spent,
    StepResult,
    WaiversApplied,
)
from app.core.turn.state import (
    ApplyWaivers,
    MeasureBaseline,
    Prepare,
    ReviewState,
    RunAgent,
    RunChecks,
    SubmitPlan,
    TakeSnapshot,
    TurnState,
    WorkState,
)
from app.core.verdicts import Verdict
from app.core.waivers import is_waiver_line, parse_waivers


@dataclass(frozen=True, slots=True)
class Transition:
    """`save` says when the state is written.

    "commit" ends a step, and is refused after a cancel. "now" always succeeds. "soon" does not wait for the
    write. "later" costs none: the state goes out with the next.
    """

    state: TurnState
    save: Literal["commit", "now", "soon", "later"] = "commit"
    frames: tuple[Frame, ...] = ()


def advance_turn(state: TurnState, event: Event) -> Transition:
    agent = state.agent
    match state.step, event:
        case _, Spent(usage, charged):
            uncharged = state.uncharged if charged else state.uncharged + usage
            return Transition(
                replace(state, usage=state.usage + usage, uncharged=uncharged),
                "soon" if usage.is_paid else "later",
            )
        case _, OptionsChanged(options):
            return Transition(_with_options(state, options), "now")
        case _, HostBlocked(blocked):
            work = replace(state.work, blocked=(*state.work.blocked, blocked))
            return Transition(replace(state, work=work), "soon")
        case _, Delayed(wait):
            return Transition(replace(state, wait=wait), "now")
        case RunAgent() as step, AgentPrompted():
            return _after_prompting(state, step, event)
        case RunAgent(), LimitReached(limit, successor):
            agent = replace(agent, limits=with_limit(agent.limits, limit))
            until = datetime.fromtimestamp(limit.until, UTC) if limit.stated else None
            limited = AgentLimited(limit.agent, limit.reason, until, successor)
            return Transition(replace(state, agent=agent), "now", (limited,))
        case RunAgent() as step, AgentStopped(activity, last_words, summary):
            agent = replace(
                agent, last_words=last_words or agent.last_words, summary=summary or agent.summary
            )
            return Transition(replace(state, agent=agent, run_step=replace(step, activity=activity)), "later")
        case _, PartReviewed(part, total):
            review = replace(state.review, parts=(*state.review.parts, part))
            progress = ReviewPart(state.cycle.round, len(review.parts), total, part.verdict.approves)
            return Transition(replace(state, review=review, wait=None), "now", (progress,))
        case _, ContextLearned(tokens):
            return Transition(replace(state, review=replace(state.review, context_tokens=tokens)), "later")
        case _, AgentPrompted() | LimitReached() | AgentStopped():
            raise ValueError(f"No agent runs in a {state.step.kind} step")
        case _:
            return _end_step(replace(state, wait=None) if state.wait else state, event)


def overruled(before: TurnState, refused: TurnState, halt: Halted) -> Transition:
    """The user acted before a step's commit. What the step found is kept; where it led is not."""
    return advance_turn(replace(refused, cycle=before.cycle, run_step=before.run_step), halt)


def _end_step(state: TurnState, event: StepResult) -> Transition:
    agent, work = state.agent, state.work
    match state.step, event:
        case step, Halted():
            running = work.prepared and isinstance(step, RunAgent | TakeSnapshot)
            cut_off = work.cut_off or running or isinstance(step, MeasureBaseline | RunChecks)
            halted = _advance_cycle(replace(state, work=replace(work, cut_off=cut_off)), event)
            return replace(halted, save="now")
        case Prepare(), Prepared(baseline, doubts, fingerprint):
            work = replace(work, baseline=baseline, standing_doubts=doubts, folder_states=(fingerprint,))
            return Transition(_after_preparing(replace(state, work=work)), "later")
        case MeasureBaseline(), BaselineMeasured(checks):
            work = replace(work, prepared=True, baseline=work.baseline + checks)
            agent = replace(agent, briefed=False)
            return Transition(replace(state, work=work, agent=agent, run_step=RunAgent()))
        case RunAgent(activity=activity), AgentFinished(plan, plan_mode, doubts):
            agent = replace(agent, briefed=True, prompted=True, plan_mode=plan_mode or bool(plan))
            evidence = replace(work.evidence, doubts=ranked((*work.evidence.doubts, *doubts)))
            state = replace(state, agent=agent, work=replace(work, evidence=evidence))
            return Transition(replace(state, run_step=TakeSnapshot(activity, plan)), "soon")
        case TakeSnapshot() as step, SnapshotTaken():
            return _after_snapshot(state, step, event)
        case SubmitPlan(), PlanStored(plan):
            return _end_run(state, RunEnded(plan, plan_mode=True))
        case RunChecks(), ChecksFinished():
            return _after_checks(state, event)
        case ApplyWaivers(approval), WaiversApplied(evidence):
            return _weigh(replace(state, work=_with_evidence(work, evidence)), approval)
        case ReviewWork() | ReviewPlan(), ReviewerAnswered():
            return _after_review(state, event)
        case SettlePlan(feedback=feedback), PlanSettled():
            return _advance_cycle(replace(state, agent=replace(agent, plan_mode=feedback is not None)), event)
    raise ValueError(f"{type(event).__name__} cannot end a {state.step.kind} step")


def _with_options(state: TurnState, options: SessionOptions) -> TurnState:
    """Only before the first run, so the cycle has not yet used its terms."""
    by_person = options.plan_approval == "human"
    terms = replace(state.cycle, limit=options.max_rounds, person_approves_plans=by_person)
    return replace(state, options=options, cycle=terms)


def _after_prompting(state: TurnState, step: RunAgent, prompted: AgentPrompted) -> Transition:
    who, agent = prompted.performer, state.agent
    is_news = who != Performer(state.options.agent) or bool(agent.limits)
    agent = replace(
        agent,
        conversation=prompted.conversation,
        prompted=True,
        performers=with_performers(agent.performers, [who]),
        limits=without_limit(agent.limits, who.agent),
    )
    frames = (AgentReady(who.agent, who.model, who.effort, who.paid_by),) if is_news else ()
    return Transition(replace(state, agent=agent, run_step=replace(step, prompt_sent=True)), "now", frames)


def _after_preparing(state: TurnState) -> TurnState:
    measured = {check.command for check in state.work.baseline}
    if unmeasured := tuple(each for each in state.options.commands if each not in measured):
        return replace(state, run_step=MeasureBaseline(unmeasured))
    return replace(state, work=replace(state.work, prepared=True), run_step=RunAgent())


def _after_snapshot(state: TurnState, step: TakeSnapshot, taken: SnapshotTaken) -> Transition:
    injected = None if state.run.purpose == "request" else state.run.prompt
    unseen = (*state.review.unseen_runs, RunReport(injected, step.activity))
    files = tuple(dict.fromkeys((*state.review.unseen_files, *taken.run.files)))
    work = _with_files(state.work, taken.turn, taken.fingerprint)
    evidence = replace(work.evidence, tampered=taken.tampered)
    if not state.options.commands:
        evidence = replace(
            evidence, doubts=ranked((*lasting(evidence.doubts, approved=False), *taken.doubts))
        )
    state = replace(
        state,
        review=replace(state.review, unseen_runs=unseen, unseen_files=files),
        work=replace(work, evidence=evidence),
    )
    if step.plan:
        return Transition(replace(state, run_step=SubmitPlan(step.plan)))
    if state.options.commands and not state.agent.plan_mode:
        return Transition(replace(state, run_step=RunChecks()))
    return _end_run(state, RunEnded(None, state.agent.plan_mode, list_obstacles(evidence)))


def _after_checks(state: TurnState, finished: ChecksFinished) -> Transition:
    work = _with_evidence(_with_files(state.work, finished.changes, finished.fingerprint), finished.evidence)
    reason = missing_program(work.evidence)
    in_vain = work.runs_without_program + 1 if reason else 0
    if in_vain >= RUNS_TO_GET_A_PROGRAM:
        work = replace(work, runs_without_program=0)
        return _end_run(replace(state, work=work), Halted("human", reason))
    ended = RunEnded(obstacles=list_obstacles(work.evidence))
    return _end_run(replace(state, work=replace(work, runs_without_program=in_vain)), ended)


def _with_files(work: WorkState, changes: Changes, fingerprint: str) -> WorkState:
    return replace(work, changes=changes, folder_states=(*work.folder_states[:1], fingerprint))


def _with_evidence(work: WorkState, found: Evidence) -> WorkState:
    doubts = ranked((*lasting(work.evidence.doubts, approved=False), *found.doubts))
    return replace(work, evidence=replace(work.evidence, checks=found.checks, doubts=doubts))


def _end_run(state: TurnState, ended: RunEnded | Halted) -> Transition:
    return _advance_cycle(replace(state, agent=replace(state.agent, runs=state.run_number)), ended)


def _after_review(state: TurnState, answer: ReviewerAnswered) -> Transition:
    of_work, work = isinstance(state.step, ReviewWork), state.work
    review = replace(
        state.review,
        history=answer.history,
        conversation=answer.conversation,
        unseen_runs=(),
        coverage=answer.coverage,
        parts=(),
    )
    state = replace(state, review=review)
    if answer.verdict is None:
        text = f"The reviewer's reply was unreadable, twice. It said: {clip(answer.history[-1].text, 1000)}"
        return _advance_cycle(state, Halted("human", Reason("unreadable_review", text)))
    if of_work:
        state = replace(state, review=_with_verdict(review, answer.verdict))
        waives = answer.verdict.decision == "all_clear" and parse_waivers(answer.verdict.body)
        if waives and any(check.blockers for check in work.evidence.checks):
            return Transition(replace(state, run_step=ApplyWaivers(answer.verdict)))
        return _weigh(state, answer.verdict)
    return _advance_cycle(state, Reviewed(answer.verdict))


def _weigh(state: TurnState, given: Verdict) -> Transition:
    verdict = cycle.weigh(given, state.work.evidence, state.work.changes.file_count > 0)
    return _advance_cycle(state, Reviewed(verdict, given))


def _with_verdict(review: ReviewState, verdict: Verdict) -> ReviewState:
    """Only an approval clears the findings. An objection replaces them, as it repeats those that hold."""
    findings = {"prompt": (verdict.body,), "all_clear": ()}.get(verdict.decision, review.findings)
    words = "\n".join(line for line in verdict.body.split("\n") if not is_waiver_line(line)).strip()
    words, message = split_message(words) if verdict.approves else (words, None)
    return replace(review, findings=findings, last_words=words, unseen_files=(), commit_message=message)


def _advance_cycle(state: TurnState, event: cycle.Event) -> Transition:
    advanced, frames = cycle.advance_cycle(state.cycle, event)
    run_step = RunAgent() if isinstance(advanced.step, Run) else None
    return Transition(replace(state, cycle=advanced, run_step=run_step), "commit", frames)
