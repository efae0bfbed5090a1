"""A running turn's state as the JSON that Redis holds."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from app.core.turn.state import TurnState

_ADAPTER = TypeAdapter(TurnState)
# Format 1 had no causes. These are the likeliest for a turn whose ending was saved, but not yet recorded.
_CAUSES = {"human": "question", "capped": "rounds_used", "cancelled": "goal_paused", "error": "step_failed"}


def dump(state: TurnState) -> bytes:
    return _ADAPTER.dump_json(state)


def load(saved: bytes) -> TurnState:
    try:
        return _ADAPTER.validate_json(saved)
    except ValidationError:
        if "format" in (old := json.loads(saved)):
            raise
        return _ADAPTER.validate_python(_from_format_1(old))


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    step, ran = old["cycle"]["step"], old["ran"]
    if step["kind"] == "finish" and step["reason"]:
        step["reason"] = {"cause": _CAUSES[step["outcome"]], "text": step["reason"]}
    same = ("number", "goal_id", "options", "cycle", "usage", "wait")
    agent = {name: old[name] for name in ("conversation", "missed", "briefed", "runs", "last_words")}
    return {name: old[name] for name in same} | {
        "id": old["turn_id"],
        "uncharged": old["usage"],
        "run_step": _run_step(old) if step["kind"] == "run" else None,
        "agent": agent
        | {"prompted": old["prompt_sent"] or old["runs"] > 0, "plan_mode": (ran or old)["plan_mode"]},
        "review": {
            "history": old["review_history"],
            "conversation": old["review_conversation"],
            "unseen_runs": old["unreviewed"][:-1]
            if ran
            else old["unreviewed"],  # its snapshot is taken again
            "unapproved_since": old["unapproved_since"],
        },
        "work": {
            "prepared": old["prepared"],
            "cut_off": old["run_begun"] and step["kind"] == "finish",
            "baseline": old["known_checks"],
            "changes": old["changes"],
            "evidence": old["evidence"],
        },
    }


def _run_step(old: dict[str, Any]) -> dict[str, Any]:
    if old["ran"]:
        return {"kind": "take_snapshot", "activity": old["activity"], "plan": old["ran"]["plan"]}
    if old["prepared"]:
        return {"kind": "run_agent", "prompt_sent": old["prompt_sent"], "activity": old["activity"]}
    return {"kind": "prepare"}
