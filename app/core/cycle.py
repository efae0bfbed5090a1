"""The cycle: a pure function from a state and an event to the next state and its frames."""

from dataclasses import dataclass, replace
from typing import Literal

from app.core import prompts
from app.core.evidence import Evidence
from app.core.frames import Frame
from app.core.verdicts import Verdict

PLAN_ROUNDS = 2

Outcome = Literal["done", "ignored", "human", "capped", "error", "cancelled", "superseded", "unreviewed"]


@dataclass(frozen=True, slots=True)
class Plan:
    generation: int
    text: str


# The steps that a cycle asks for. Each is tagged, so that a saved one reads back as itself.


@dataclass(frozen=True, slots=True)
class Run:
    prompt: str
    purpose: Literal["request", "fix", "revision", "implement"]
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
    reason: str | None = None
    plan: Plan | None = None  # the plan that this ending is a verdict on
    kind: Literal["finish"] = "finish"


Step = Run | ReviewWork | ReviewPlan | SettlePlan | Finish


# How a step can end.


@dataclass(frozen=True, slots=True)
class RunEnded:
    plan: Plan | None = None
    plan_mode: bool = False


@dataclass(frozen=True, slots=True)
class Reviewed:
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class PlanSettled:
    pass


@dataclass(frozen=True, slots=True)
class Halted:
    """A cancel, a plan that the user decided first, a failure for good, or a need for a person."""

    outcome: Literal["cancelled", "superseded", "error", "human"]
    reason: str | None = None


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
        case ReviewWork(), Reviewed(Verdict("prompt", body)):
            return _prompt(cycle, body, Run(prompts.frame_autopilot_injection(body), "fix"))
        case ReviewWork(), Reviewed(verdict):
            return replace(cycle, step=_ending(verdict)), ()
        case ReviewPlan(plan), Reviewed(verdict):
            return replace(cycle, step=_rule_on(plan, verdict, cycle.person_approves_plans)), ()
        case SettlePlan(plan, None), PlanSettled():
            prompt = prompts.frame_autopilot_injection(
                prompts.build_implement_prompt(cycle.request, plan.text)
            )
            return replace(cycle, step=Run(prompt, "implement")), (Frame("autopilot_plan_accepted"),)
        case SettlePlan(_, str(feedback)), PlanSettled():
            body = prompts.build_plan_revision_prompt(feedback)
            run = Run(prompts.frame_autopilot_injection(body), "revision", plan_mode=True)
            return _prompt(cycle, feedback, run)
    raise ValueError(f"{type(event).__name__} cannot end a {cycle.step.kind} step")


def closing_frames(finish: Finish, limit: int) -> tuple[Frame, ...]:
    """Apart from `advance_cycle`, since they are sent only once the record has the ending."""
    match finish.outcome:
        case "done" | "ignored":
            return (Frame(f"autopilot_{finish.outcome}"),)
        case "human":
            return (Frame("autopilot_human", {"reason": finish.reason}),)
        case "capped":
            return (Frame("autopilot_capped", {"rounds": limit}),)
        case "error":
            return (Frame("autopilot_error", {"message": finish.reason}),)
        case _:
            return ()


def weigh(verdict: Verdict, evidence: Evidence, turn_changed_files: bool) -> Verdict:
    """Evidence outranks opinion."""
    waved_through = verdict.decision == "ignore" and not turn_changed_files
    if not evidence.blocks_approval or waved_through or verdict.decision == "human":
        return verdict
    return Verdict("prompt", prompts.paragraphs(verdict.body, prompts.describe_obstacles(evidence)))


def _next_round(cycle: Cycle, ended: RunEnded) -> Cycle:
    if not cycle.reviewed:
        return replace(cycle, step=Finish("unreviewed"))
    if cycle.round == 0 and ended.plan:
        cycle = replace(cycle, limit=cycle.limit + PLAN_ROUNDS)
    if cycle.round >= cycle.limit:
        reason = f"Not approved by round {cycle.limit}, which is the limit."
        finding = cycle.last_finding and f"The last finding: {cycle.last_finding}"
        return replace(cycle, step=Finish("capped", prompts.paragraphs(reason, finding)))
    if ended.plan:
        return replace(cycle, step=ReviewPlan(ended.plan), round=cycle.round + 1)
    if ended.plan_mode:
        return replace(cycle, step=Finish("human", prompts.AUTOPILOT_PLAN_DRAFTING_REASON))
    return replace(cycle, step=ReviewWork(), round=cycle.round + 1)


def _prompt(cycle: Cycle, body: str, run: Run) -> tuple[Cycle, tuple[Frame, ...]]:
    prompted = Frame("autopilot_prompted", {"round": cycle.round, "body": body})
    return replace(cycle, step=run, last_finding=body), (prompted,)


def _ending(verdict: Verdict, plan: Plan | None = None) -> Finish:
    if verdict.decision == "human":
        return Finish("human", verdict.body or "The reviewer asked for a person and gave no reason.", plan)
    return Finish("done" if verdict.decision == "all_clear" else "ignored")


def _rule_on(plan: Plan, verdict: Verdict, person_approves: bool) -> Step:
    if verdict.decision == "human":
        return _ending(verdict, plan)
    if verdict.decision == "prompt":
        return SettlePlan(plan, verdict.body)
    return (
        Finish("human", prompts.PLAN_AWAITS_APPROVAL_REASON, plan)
        if person_approves
        else SettlePlan(plan, None)
    )
