"""What a turn changed in the session's copy of Poetry's environments, which no snapshot holds."""

import os
from contextlib import suppress
from pathlib import Path

from app.core.doubts import Doubt, doubt_about
from app.disk import read_text
from app.workspace.layout import Layout


def note_start(layout: Layout, turn: int) -> None:
    """A repeat keeps the first date."""
    mark = layout.environments.with_suffix(".turn")
    if read_text(mark) != str(turn):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.write_text(str(turn))


def doubts_about_copy(layout: Layout) -> list[Doubt]:
    """By change times, which no program can set back."""
    top = layout.environments
    marks = [each for each in map(top.with_suffix, (".turn", ".copied")) if each.exists()]
    if not marks:
        return []
    since_ns, changed = max(each.stat().st_ctime_ns for each in marks), []
    for parent, folders, files in os.walk(top):
        folders[:] = [each for each in folders if each != "__pycache__"]
        for path in (f"{parent}/{name}" for name in files):
            with suppress(OSError):
                if os.lstat(path).st_ctime_ns > since_ns:
                    changed.append(str(Path(path).relative_to(top)))
    text = "Installed packages changed in the session's copy of the Poetry environment"
    return [doubt_about("ignored_files", text, changed)] if changed else []
