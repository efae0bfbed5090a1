"""How turns begin and end."""

from typing import Literal

Origin = Literal["user", "goal", "continuation", "plan_accept", "plan_reject", "rollback", "landing"]
Outcome = Literal["done", "ignored", "human", "capped", "error", "cancelled", "superseded", "unreviewed"]
RollbackResult = Literal["rolled_back", "partly_rolled_back", "error"]

# The work ran its course, and nothing is left for a later review to see.
SETTLED: tuple[Outcome, ...] = ("done", "ignored", "unreviewed")
NOT_APPROVED: dict[Outcome | None, str] = {
    "unreviewed": "it had no review",
    "human": "it waits for a person's decision",
    "capped": "the rounds of review were used up",
    "error": "its turn failed",
    "cancelled": "its turn was cancelled",
    "superseded": "its turn was superseded",
}


def objection(outcome: Outcome | None, is_obstructed: bool) -> str | None:
    """Why the work of a turn that ended so is not approved."""
    if is_obstructed and outcome in SETTLED:
        return "a check fails, or a protected path has changed"
    return NOT_APPROVED.get(outcome)


def rollback_result(outcome: str | None, cause: str | None) -> RollbackResult:
    """Of the turn that records a rollback."""
    if outcome == "error":
        return "error"
    return "partly_rolled_back" if cause in ("not_restored", "not_written") else "rolled_back"
