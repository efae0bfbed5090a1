"""How the end of a turn or goal becomes the command's exit code."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from app.core.next_commands import standing
from app.core.outcomes import rollback_result


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    NEEDS_PERSON = 3
    NOT_ACHIEVED = 4
    CANCELLED = 130


_ROLLBACK_EXITS = {"rolled_back": Exit.DONE, "partly_rolled_back": Exit.NOT_ACHIEVED, "error": Exit.ERROR}


def turn_exit(turn: Mapping[str, Any], session: Mapping[str, Any]) -> Exit:
    if turn["origin"] == "rollback":
        return _ROLLBACK_EXITS[rollback_result(turn["outcome"], turn["cause"])]
    match standing(turn, session):
        case "error":
            return Exit.ERROR
        case "cancelled" | "dismissed" | "attended":
            return Exit.CANCELLED
        case "human":
            return Exit.NEEDS_PERSON
        case "capped" | "superseded":
            return Exit.NOT_ACHIEVED
        case _ if session["pending_plan"]:
            return Exit.NEEDS_PERSON
        case _:
            failing = any(check["obstacles"] for check in turn["checks"])
            return Exit.NOT_ACHIEVED if failing or turn["tampered"] else Exit.DONE


def goal_exit(goal: Mapping[str, Any]) -> Exit:
    if goal["status"] != "paused":
        return Exit.DONE if goal["status"] == "satisfied" else Exit.NOT_ACHIEVED
    return {"cancel": Exit.CANCELLED, "error": Exit.ERROR}.get(goal["paused_cause"], Exit.NEEDS_PERSON)
