"""How turns begin and end."""

from typing import Literal

Origin = Literal["user", "goal", "continuation", "plan_accept", "plan_reject", "rollback"]
Outcome = Literal["done", "ignored", "human", "capped", "error", "cancelled", "superseded", "unreviewed"]
RollbackResult = Literal["rolled_back", "partly_rolled_back", "error"]

# The work ran its course, and nothing is left for a later review to see.
SETTLED: tuple[Outcome, ...] = ("done", "ignored", "unreviewed")


def rollback_result(outcome: str | None, cause: str | None) -> RollbackResult:
    """Of the turn that records a rollback."""
    if outcome == "error":
        return "error"
    return "partly_rolled_back" if cause in ("not_restored", "not_written") else "rolled_back"
