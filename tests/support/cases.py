import json
from pathlib import Path


def cases(name):
    text = (Path(__file__).parents[1] / "cases" / f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def frame_label(kind, data):
    """A frame as `cycle_paths.jsonl` writes it."""
    if kind == "autopilot_human" and "still drafting" in data["reason"]:
        return f"{kind}:drafting"
    number = data.get("round") or data.get("rounds")
    return f"{kind}:{number}" if number else kind
