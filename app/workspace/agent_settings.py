"""The files of a project from which the vendors' agents load hooks, plugins and servers.

The user's own agent would run what is planted there, unconfined and before anyone has read a diff.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from app.workspace.layout import Layout

FOLDERS = (".claude", ".codex", ".agents", ".opencode", ".gemini", ".qwen")
FILES = (".mcp.json", "opencode.json", "opencode.jsonc")


def frozen_settings(layout: Layout, user: str, also: Iterable[Path]) -> list[Path]:
    """Those that exist, and the paths in `also`, less what `allow` names. A clone follows its source."""
    # A check runs the agent's code, and the new files that it makes are in no diff.
    must_create_none = user == "check" and layout.agent_homes.exists()
    named = (layout.work / name for name in (*FOLDERS, *FILES))
    held = [path for path in named if must_create_none or os.path.exists(path)]
    allowed = [Path(each) for each in layout.options.allow]
    if source := layout.source:
        allowed += [layout.work / each.relative_to(source) for each in allowed if source in each.parents]
    paths = dict.fromkeys([*held, *also])
    return [path for path in paths if not any(each.is_relative_to(path) for each in allowed)]
