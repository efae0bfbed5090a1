"""A goal, and the rules that move it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from app.core.evidence import CheckResult, Evidence
from app.core.failures import JUDGE_FAILED, Fault
from app.core.prompts import build_continuation_prompt, describe_obstacles
from app.core.text import clean, clip
from app.core.usage import Usage
from app.core.verdicts import is_well_formed_verdict
from app.core.waiting import Wait

GoalStatus = Literal["active", "paused", "satisfied", "impossible", "abandoned"]
PauseCause = Literal["user", "cancel", "question", "budget", "stall", "error"]
FINISHED = ("satisfied", "impossible", "abandoned")
CHECKS_JUDGE = "checks"
LONGEST_JUDGE_WAIT_S = 3600
REASON_CHARS = 16_000


@dataclass(frozen=True, slots=True)
class Judgement:
    ok: bool
    impossible: bool
    reason: str
    wait_seconds: float = 0.0

    @classmethod
    def of(cls, verdict: dict[str, Any]) -> "Judgement":
        wait = verdict.get("wait_seconds")
        seconds = min(wait, LONGEST_JUDGE_WAIT_S) if isinstance(wait, int | float) and wait > 0 else 0
        return cls(
            verdict["ok"], verdict["impossible"], clean(clip(verdict["reason"], REASON_CHARS)), seconds
        )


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
    last_verdict: Judgement | None = None
    advances: int = 0
    first_turn: int = 1  # its number in the session
    baseline: tuple[CheckResult, ...] = ()  # the checks' results before the goal's work
    uncounted_turn: bool = False  # a turn has finished since the last one was counted
    idle_turns: int = 0  # in a row, that changed no file
    wait: Wait | None = None  # the judge's outage

    @property
    def awaits_answer(self) -> bool:
        """Whether a user's turn ends the pause."""
        return self.paused_cause == "question"


@dataclass(frozen=True, slots=True)
class Advance:
    verdict: Judgement | None
    status: GoalStatus
    turns_remaining: int
    paused_reason: str | None = None


def advance_goal(goal: Goal, judge: Callable[[Goal], object]) -> Advance:
    remaining = max(0, goal.turn_budget - goal.turns_used)
    if goal.status in FINISHED:
        return Advance(None, goal.status, remaining)
    try:
        reply = judge(goal)
    except Exception as error:
        return Advance(None, "paused", remaining, f"{JUDGE_FAILED}: {error}")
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


def weigh_judgement(verdict: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    """Evidence outranks opinion."""
    if verdict["ok"] and evidence.blocks_approval:
        return {"ok": False, "impossible": False, "reason": describe_obstacles(evidence)}
    return verdict


def judge_by_checks(evidence: Evidence) -> dict[str, Any]:
    if not evidence.checks:
        raise Fault("there is no check left to judge by.")
    return weigh_judgement({"ok": True, "impossible": False, "reason": "Every check passes."}, evidence)


def budget_obstacle(goal: Goal, usage: Usage) -> str | None:
    """Why no further run may start, given all that the goal has spent."""
    for name, budget, spent in (
        ("token_budget", goal.token_budget, usage.tokens),
        ("cost_budget_usd", goal.cost_budget_usd, usage.cost_usd),
        ("time_budget_s", goal.time_budget_s, usage.seconds),
    ):
        if budget is None:
            continue
        if spent is None:
            return (
                f"The {name} cannot be measured: the agent, reviewer or judge reports no usage, "
                "or its model has no known price. Remove that budget, then resume the goal."
            )
        if spent >= budget:
            rounded = round(spent, 6 if spent < 1 else 2)
            return f"The {name} of {budget:,.12g} is reached ({rounded:,.12g} spent). Raise it, then resume."
    return None


def stall_obstacle(goal: Goal, verdict: Judgement, stall_turns: int) -> str | None:
    if goal.idle_turns < stall_turns or verdict.wait_seconds:
        return None
    return f"No progress: {goal.idle_turns} turns in a row changed no file. The judge says: {verdict.reason}"


def continuation_prompt(goal: Goal) -> str:
    reason = goal.last_verdict.reason if goal.last_verdict else ""
    return build_continuation_prompt(goal.intent, goal.criteria, reason, goal.turn_budget - goal.turns_used)
