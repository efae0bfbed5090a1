"""Which turns' work is in the files, after any rollbacks."""

import math
from collections.abc import Sequence

from app.core.outcomes import NOT_APPROVED, SETTLED, objection, rollback_result
from app.store.records import Session, Turn


def standing_turns(turns: Sequence[Turn], intact: bool = False) -> list[Turn]:
    """A rollback that is itself rolled back reverts nothing. With `intact`, a partial one counts too."""
    standing: list[Turn] = []
    reverted_from = math.inf
    for turn in reversed(turns):
        if turn.number >= reverted_from:
            continue
        if turn.reverts_from and (intact or is_whole(turn)):
            reverted_from = turn.reverts_from
        elif turn.started_at and turn.outcome and not turn.reverts_from:
            standing.append(turn)
    return standing[::-1]


def first_unsettled(turns: Sequence[Turn]) -> int:
    """The number of the turn that began the work which nothing has approved, or 0."""
    first = 0
    for turn in standing_turns(turns):
        if turn.files_changed or turn.checks:
            first = 0 if is_settled(turn) else first or turn.number
    return first


def why_not_approved(session: Session, turns: Sequence[Turn]) -> str | None:
    """None if a reviewer or a judge has approved the work that is in the files."""
    if session.status == "needs_human":
        return NOT_APPROVED["human"]
    if session.goal_id or session.last_outcome in ("impossible", "abandoned"):
        return "its goal is not met"
    if session.last_outcome == "satisfied":
        return None
    if session.last_outcome == "partly_rolled_back":
        return "it is partly rolled back"
    why = None
    for turn in standing_turns(turns):
        if turn.files_changed or turn.outcome == "done":
            why = objection(turn.outcome, _is_obstructed(turn))
    return why


def is_whole(rollback: Turn) -> bool:
    return rollback_result(rollback.outcome or "error", rollback.cause) == "rolled_back"


def is_settled(turn: Turn) -> bool:
    """It was approved, or needed no review, and nothing stood against it."""
    return turn.outcome in SETTLED and not _is_obstructed(turn)


def _is_obstructed(turn: Turn) -> bool:
    return bool(turn.tampered) or any(check.blockers for check in turn.checks)
