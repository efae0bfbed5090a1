"""A goal, and the rules that move it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from app.core.causes import BudgetCause, Cause, Reason
from app.core.doubts import Doubt
from app.core.evidence import CheckResult, Evidence
from app.core.evidence_prompts import describe_obstacles
from app.core.failures import Fault
from app.core.judgement import Judgement, not_yet
from app.core.options import SessionOptions
from app.core.prompts import PLAN_OPEN_REASON, build_continuation_prompt
from app.core.review.coverage import GoalCoverage
from app.core.subgoals import PARALLEL, Subgoal
from app.core.usage import Usage
from app.core.verdicts import is_well_formed_verdict
from app.core.waiting import Wait

GoalStatus = Literal["active", "paused", "satisfied", "impossible", "abandoned"]
PauseCause = Literal["user", "cancel", "question", "budget", "stall", "error"]
FINISHED = ("satisfied", "impossible", "abandoned")
CHECKS_JUDGE = "checks"

PAUSED = Reason("goal_paused", "The goal was paused.")
NOT_BEGUN = {"ok": False, "impossible": False, "reason": "The last turn failed before any work was done."}
BUDGET_CHANGED = Reason("budget_changed", "The budget now allows more work. Resume the goal to go on.")
_PAUSE_CAUSES: dict[Cause, PauseCause] = {
    "goal_paused": "user",
    "cancelled": "cancel",
    "no_progress": "stall",
    "subgoal_stopped": "stall",
    **dict.fromkeys((*get_args(BudgetCause), "budget_changed"), "budget"),
    **dict.fromkeys(
        (
            "setup_failed",
            "step_failed",
            "unknown_choice",
            "limit_reached",
            "judge_failed",
            "context_too_small",
            "not_published",
        ),
        "error",
    ),
}


@dataclass(frozen=True, slots=True)
class Goal:
    id: str = ""
    session_id: str = ""
    created_at: float = 0.0
    intent: str = ""
    criteria: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    judge: str = CHECKS_JUDGE
    status: GoalStatus = "active"
    turn_budget: int = 10
    token_budget: int | None = None
    cost_budget_usd: float | None = None
    time_budget_s: float | None = None
    turns_used: int = 0
    usage: Usage = field(default_factory=Usage)
    paused_reason: str | None = None
    paused_cause: PauseCause | None = None
    cause: Cause | None = None  # of the pause, and finer than `paused_cause`
    last_verdict: Judgement | None = None
    advances: int = 0
    first_turn: int = 1  # its number in the session
    baseline: tuple[CheckResult, ...] = ()  # the checks' results before the goal's work
    uncounted_turn: bool = False  # a turn has finished since the last one was counted
    idle_turns: int = 0  # in a row, that led to no new state of the folder
    wait: Wait | None = None  # the judge's outage
    coverage: GoalCoverage = field(default_factory=GoalCoverage)
    doubts: tuple[Doubt, ...] = ()
    lasting_doubts: tuple[Doubt, ...] = ()  # those of them that no later evidence replaces
    folder_states: tuple[str, ...] = ()  # fingerprints of the folder, before and after its latest turns
    parent_goal_id: str | None = None
    subgoals: tuple[Subgoal, ...] = ()
    split: bool = False  # its agent is to draft the subgoals
    parallel: int = PARALLEL

    @property
    def awaits_split(self) -> bool:
        return self.split and not self.subgoals and self.status not in FINISHED

    @property
    def landed_checks(self) -> tuple[str, ...]:
        """Those of its landed subgoals. No later work may break one."""
        landed = (each for each in self.subgoals if each.state == "landed")
        return tuple(dict.fromkeys(check for each in landed for check in each.checks))

    @property
    def awaits_answer(self) -> bool:
        """Whether a user's turn ends the pause."""
        return self.paused_cause in ("question", "budget")

    @property
    def turns_taken(self) -> int:
        """With the one that met the goal, or that no judge has counted yet."""
        return self.turns_used + self.uncounted_turn

    @property
    def is_out_of_turns(self) -> bool:
        return self.status == "abandoned" and self.turns_used >= self.turn_budget

    @property
    def pause(self) -> Reason | None:
        return Reason(self.cause, self.paused_reason) if self.cause and self.paused_reason else None

    def paused(self, reason: Reason) -> Goal:
        kind = _PAUSE_CAUSES.get(reason.cause, "question")
        return replace(
            self, status="paused", paused_reason=reason.text, paused_cause=kind, cause=reason.cause, wait=None
        )

    def unpaused(self, status: GoalStatus) -> Goal:
        return replace(self, status=status, paused_reason=None, paused_cause=None, cause=None)


@dataclass(frozen=True, slots=True)
class Advance:
    verdict: Judgement | None
    status: GoalStatus
    turns_remaining: int
    paused_reason: str | None = None
    cause: Cause = "judge_failed"  # of the pause


def advance_goal(goal: Goal, judge: Callable[[Goal], object]) -> Advance:
    remaining = max(0, goal.turn_budget - goal.turns_used)
    if goal.status in FINISHED:
        return Advance(None, goal.status, remaining)
    try:
        reply = judge(goal)
    except Exception as error:
        return judge_failed(goal, str(error))
    if not is_well_formed_verdict(reply):
        return Advance(None, "paused", remaining, "The judge's reply was unreadable.")
    verdict = Judgement.of(reply)
    if verdict.ok:
        return Advance(verdict, "satisfied", remaining)
    if verdict.impossible:
        return Advance(verdict, "impossible", remaining)
    if remaining <= 1:
        return Advance(verdict, "abandoned", 0)
    return Advance(verdict, "active", remaining - 1)


def judge_failed(goal: Goal, why: str) -> Advance:
    return Advance(None, "paused", max(0, goal.turn_budget - goal.turns_used), f"The judge failed: {why}")


def before_counting(goal: Goal) -> Goal:
    """The goal as `advance_goal` is given it. Judging a turn again, on a resume, must not count it again."""
    return goal if goal.uncounted_turn else replace(goal, turns_used=goal.turns_used - 1)


def after_advance(goal: Goal, advance: Advance, stall_turns: int, plan_awaits_user: bool) -> Goal:
    """The goal with the advance counted, and paused if it may not go on."""
    uses_turn = advance.status in ("active", "abandoned")
    used = goal.turn_budget - advance.turns_remaining if uses_turn else goal.turns_used
    goal = replace(
        goal.unpaused(advance.status),
        turns_used=used,
        uncounted_turn=goal.uncounted_turn and used == goal.turns_used,
        last_verdict=advance.verdict or goal.last_verdict,
        advances=goal.advances + 1,
        wait=None,
    )
    if advance.paused_reason:
        return goal.paused(Reason(advance.cause, advance.paused_reason))
    if advance.status != "active" or advance.verdict is None:
        return goal
    open_plan = Reason("plan_open", PLAN_OPEN_REASON) if plan_awaits_user else None
    reason = spent_budget(goal, goal.usage) or _stalled(goal, advance.verdict, stall_turns) or open_plan
    return goal.paused(reason) if reason else goal


def retrying(goal: Goal, last: Goal | None) -> Goal:
    """A goal with the intent of the session's last one is its retry, and is judged on the work of both."""
    if last is None or last.intent != goal.intent:
        return goal
    kept = ("first_turn", "baseline", "coverage", "lasting_doubts")
    checks = tuple(dict.fromkeys((*goal.checks, *last.landed_checks)))  # that work is still in the files
    return replace(goal, checks=checks, **{name: getattr(last, name) for name in kept})


def with_goal_checks(options: SessionOptions, goal: Goal) -> SessionOptions:
    return replace(options, checks=tuple(dict.fromkeys((*options.checks, *goal.checks, *goal.landed_checks))))


def reason_not_to_run(goal: Goal, turns_usage: Usage) -> Reason | None:
    """Why the goal's running turn, which has spent this much more, may start no further run."""
    if goal.status == "paused":
        return PAUSED
    return spent_budget(goal, goal.usage + turns_usage) if goal.status == "active" else None


def weigh_judgement(verdict: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    """Evidence outranks opinion."""
    if verdict["ok"] and evidence.blocks_approval:
        return not_yet(verdict, describe_obstacles(evidence))
    return verdict


def judge_by_checks(evidence: Evidence) -> dict[str, Any]:
    if not evidence.checks:
        raise Fault("there is no check left to judge by.")
    guarded = any(check.guard for check in evidence.checks)
    reason = "No check fails, and no guard is worse." if guarded else "Every check passes."
    return weigh_judgement({"ok": True, "impossible": False, "reason": reason}, evidence)


def spent_budget(goal: Goal, usage: Usage) -> Reason | None:
    """Why no further run may start, given all that the goal has spent."""
    budgets: tuple[tuple[str, str, float | None, float | None, Cause, Cause], ...] = (
        ("token", "{} tokens", goal.token_budget, usage.tokens, "token_budget", "tokens_unmeasured"),
        ("cost", "${}", goal.cost_budget_usd, usage.cost_usd, "cost_budget", "cost_unmeasured"),
        ("time", "{} seconds", goal.time_budget_s, usage.seconds, "time_budget", "time_budget"),
    )
    for name, in_units, budget, spent, reached, unmeasured in budgets:
        if budget is None:
            continue
        if spent is None:
            return Reason(
                unmeasured,
                f"The {name} budget cannot be measured: the agent, reviewer or judge reports no usage, "
                "or its model has no known price. Remove that budget, then resume the goal.",
            )
        if spent >= budget:
            rounded = round(spent, 6 if spent < 1 else 2)
            limit, used = (in_units.format(f"{each:,.12g}") for each in (budget, rounded))
            return Reason(reached, f"The budget of {limit} is reached ({used} spent). Raise it, then resume.")
    return None


def _stalled(goal: Goal, verdict: Judgement, stall_turns: int) -> Reason | None:
    if goal.idle_turns < stall_turns or verdict.wait_seconds:
        return None
    text = (
        f"No progress: {goal.idle_turns} turns in a row changed no file, or went back to an earlier state. "
        f"The judge says: {verdict.reason}"
    )
    return Reason("no_progress", text)


def continuation_prompt(goal: Goal) -> str:
    verdict = goal.last_verdict or Judgement(False, False, "")
    reason, unmet = verdict.reason, verdict.unmet(goal.criteria)
    return build_continuation_prompt(
        goal.intent, goal.criteria, reason, goal.turn_budget - goal.turns_used, unmet
    )
