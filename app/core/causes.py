"""Codes for why a turn ended or a goal paused. Code decides by these, never by the reason's words."""

from dataclasses import dataclass
from typing import Literal

BudgetCause = Literal["token_budget", "cost_budget", "time_budget", "tokens_unmeasured", "cost_unmeasured"]
Cause = Literal[
    # A person is needed.
    "question",
    "unreadable_review",
    "plan_open",
    "plan_rejected",
    "drafting",
    "state_lost",
    "worker_crashes",
    "no_progress",
    "program_missing",
    "needs_waiver",
    "too_large",
    "subgoal_asks",
    "subgoal_stopped",
    BudgetCause,
    "budget_changed",
    # The work was stopped.
    "rounds_used",
    "cancelled",
    "goal_paused",
    "goal_abandoned",
    "user_acted_first",
    # Something failed.
    "setup_failed",
    "limit_reached",
    "step_failed",
    "unknown_choice",
    "judge_failed",
    "context_too_small",
    "not_published",
    # The work ended, and there is more to know.
    "commit_differs",
    "not_restored",
    "not_written",
    "own_edits",
]


@dataclass(frozen=True, slots=True)
class Reason:
    cause: Cause
    text: str
