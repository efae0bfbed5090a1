"""Sizes, times and states in words."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from app.cli.client.api import Json
from app.core.text import count

NAMED_FILES = 8
ORIGINS = {
    "goal": "starts the goal",
    "continuation": "continues the goal",
    "plan_accept": "implements the plan",
    "plan_reject": "revises the plan",
    "rollback": "rolls back",
    "landing": "lands a subgoal",
}


def short_id(session: Json) -> str:
    return str(session["id"][:8])


def rolled_back(turn: Json) -> bool:
    return bool(turn["origin"] == "rollback" and turn["outcome"] == "unreviewed")


def size(count_bytes: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if count_bytes < 999.5:
            return f"{count_bytes:.3g} {unit}"
        count_bytes /= 1024
    return f"{count_bytes:.1f} TiB"


def age(moment: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return "now"


def clock(moment: str) -> str:
    local = datetime.fromisoformat(moment).astimezone()
    return local.strftime("%H:%M:%S" if local.date() == datetime.now().date() else "%a %d %b %H:%M")


def files(names: Sequence[str], total: int) -> str:
    if not total:
        return "no files"
    more = f" and {total - NAMED_FILES:,} more" if total > NAMED_FILES else ""
    return f"{count(total, 'file')}: {', '.join(names[:NAMED_FILES])}{more}"


def folder(workspace: str) -> str:
    home = f"{Path.home()}/"
    return f"~/{workspace.removeprefix(home)}" if workspace.startswith(home) else workspace


def check_state(exit_code: int, baseline: bool = False) -> str:
    if exit_code == 0:
        return "passes"
    state = "cannot run" if exit_code in (126, 127) else "already fails" if baseline else "fails"
    return f"{state} (exit {exit_code})"
