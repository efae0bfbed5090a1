"""The cycle: a pure function from a state and an event to the next state and its frames."""

from dataclasses import dataclass, replace
from typing import Literal

from app.core import prompts
from app.core.causes import Reason
from app.core.evidence import Evidence
from app.core.evidence_prompts import describe_obstacles
from app.core.frames import (
    AutopilotCapped,
    AutopilotDone,
    AutopilotError,
    AutopilotHuman,
    AutopilotIgnored,
    AutopilotPlanAccepted,
    AutopilotPrompted,
    Frame,
    RunPurpose,
)
from app.core.outcomes import Outcome
from app.core.verdicts import Verdict

PLAN_ROUNDS = 2


@dataclass(frozen=True, slots=True)
class Plan:
    generation: int
    text: str


# The steps that a cycle asks for. Each is tagged, so that a saved one reads back as itself.


@dataclass(frozen=True, slots=True)
class Run:
    prompt: str
    purpose: RunPurpose
    plan_mode: bool = False
    kind: Literal["run"] = "run"


@dataclass(frozen=True, slots=True)
class ReviewWork:
    kind: Literal["review_work"] = "review_work"


@dataclass(frozen=True, slots=True)
class ReviewPlan:
    plan: Plan
    kind: Literal["review_plan"] = "review_plan"


@dataclass(frozen=True, slots=True)
class SettlePlan:
    """Race the user for the plan: accept it or, with feedback, drop it."""

    plan: Plan
    feedback: str | None
    kind: Literal["settle_plan"] = "settle_plan"


@dataclass(frozen=True, slots=True)
class Finish:
    outcome: Outcome
    reason: Reason | None = None
    plan: Plan | None = None  # the plan that this ending is a verdict on
    kind: Literal["finish"] = "finish"

    @property
    def text(self) -> str:
        return self.reason.text if self.reason else ""


Step = Run | ReviewWork | ReviewPlan | SettlePlan | Finish


# How a step can end.


@dataclass(frozen=True, slots=True)
class RunEnded:
    plan: Plan | None = None
    plan_mode: bool = False
    obstacles: str = ""  # in short, for the user, should the rounds be used up


@dataclass(frozen=True, slots=True)
class Reviewed:
    verdict: Verdict
    given: Verdict | None = None  # the reviewer's own, if the evidence has been weighed into `verdict`


@dataclass(frozen=True, slots=True)
class PlanSettled:
    split: bool = False  # subgoals carry the accepted plan out


@dataclass(frozen=True, slots=True)
class Halted:
    """A cancel, a plan that the user decided first, a failure for good, or a need for a person."""

    outcome: Literal["cancelled", "superseded", "error", "human"]
    reason: Reason | None = None


Event = RunEnded | Reviewed | PlanSettled | Halted


@dataclass(frozen=True, slots=True)
class Cycle:
    request: str
    step: Step
    limit: int
    reviewed: bool = True
    person_approves_plans: bool = False
    round: int = 0
    last_finding: str = ""


def advance_cycle(cycle: Cycle, event: Event) -> tuple[Cycle, tuple[Frame, ...]]:
    match cycle.step, event:
        case step, Halted(outcome, reason):
            plan = step.plan if isinstance(step, ReviewPlan | SettlePlan) else None
            return replace(cycle, step=Finish(outcome, reason, plan)), ()
        case Run(), RunEnded():
            return _next_round(cycle, event), ()
        case ReviewWork(), Reviewed(Verdict("prompt", body) as verdict, given):
            own, run = given or verdict, Run(prompts.frame_autopilot_injection(body), "fix")
            prompted = AutopilotPrompted(cycle.round, body, forced=own.approves)
            return replace(cycle, step=run, last_finding="" if own.approves else own.body), (prompted,)
        case ReviewWork(), Reviewed(verdict):
            return replace(cycle, step=_ending(verdict)), ()
        case ReviewPlan(plan), Reviewed(verdict):
            return replace(cycle, step=_rule_on(plan, verdict, cycle.person_approves_plans)), ()
        case SettlePlan(), PlanSettled(split=True):
            return replace(cycle, step=Finish("done")), (AutopilotPlanAccepted(),)
        case SettlePlan(plan, None), PlanSettled():
            prompt = prompts.frame_autopilot_injection(
                prompts.build_implement_prompt(cycle.request, plan.text)
            )
            return replace(cycle, step=Run(prompt, "implement")), (AutopilotPlanAccepted(),)
        case SettlePlan(_, str(feedback)), PlanSettled():
            body = prompts.build_plan_revision_prompt(feedback)
            run = Run(prompts.frame_autopilot_injection(body), "revision", plan_mode=True)
            return replace(cycle, step=run, last_finding=feedback), (
                AutopilotPrompted(cycle.round, feedback),
            )
    raise ValueError(f"{type(event).__name__} cannot end a {cycle.step.kind} step")


def closing_frames(finish: Finish, limit: int) -> tuple[Frame, ...]:
    """Apart from `advance_cycle`, since they are sent only once the record has the ending."""
    match finish.outcome:
        case "done":
            return (AutopilotDone(),)
        case "ignored":
            return (AutopilotIgnored(),)
        case "human":
            return (AutopilotHuman(finish.text),)
        case "capped":
            return (AutopilotCapped(limit),)
        case "error":
            return (AutopilotError(finish.text),)
        case _:
            return ()


def weigh(verdict: Verdict, evidence: Evidence, turn_changed_files: bool) -> Verdict:
    """Evidence outranks opinion."""
    waved_through = verdict.decision == "ignore" and not turn_changed_files
    if not evidence.blocks_approval or waved_through or verdict.decision == "human":
        return verdict
    return Verdict(
        "prompt",
        prompts.paragraphs("" if verdict.approves else verdict.body, describe_obstacles(evidence)),
    )


def _next_round(cycle: Cycle, ended: RunEnded) -> Cycle:
    if not cycle.reviewed:
        return replace(cycle, step=Finish("unreviewed"))
    if cycle.round == 0 and ended.plan:
        cycle = replace(cycle, limit=cycle.limit + PLAN_ROUNDS)
    if cycle.round >= cycle.limit:
        reason = f"Not approved by round {cycle.limit}, which is the limit."
        finding = cycle.last_finding and f"The last finding: {cycle.last_finding}"
        return replace(
            cycle,
            step=Finish(
                "capped", Reason("rounds_used", prompts.paragraphs(reason, finding, ended.obstacles))
            ),
        )
    if ended.plan:
        return replace(cycle, step=ReviewPlan(ended.plan), round=cycle.round + 1)
    if ended.plan_mode:
        return replace(
            cycle, step=Finish("human", Reason("drafting", prompts.AUTOPILOT_PLAN_DRAFTING_REASON))
        )
    return replace(cycle, step=ReviewWork(), round=cycle.round + 1)


def _ending(verdict: Verdict, plan: Plan | None = None) -> Finish:
    if verdict.decision == "human":
        question = verdict.body or "The reviewer asked for a person and gave no reason."
        return Finish("human", Reason("question", question), plan)
    return Finish("done" if verdict.decision == "all_clear" else "ignored")


def _rule_on(plan: Plan, verdict: Verdict, person_approves: bool) -> Step:
    if verdict.decision == "human":
        return _ending(verdict, plan)
    if verdict.decision == "prompt":
        return SettlePlan(plan, verdict.body)
    if person_approves:
        return Finish("human", Reason("plan_open", prompts.PLAN_AWAITS_APPROVAL_REASON), plan)
    return SettlePlan(plan, None)
