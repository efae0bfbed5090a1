"""A subgoal's edit of one file, on top of what others have landed there."""

import re
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from app.workspace.git.command import GitFailed, git
from app.workspace.snapshots.entries import Edit, Entry, same
from app.workspace.snapshots.merging import merge
from app.workspace.snapshots.store import SnapshotStore

MARKED = "both versions stand between conflict markers"
_MOST_BYTES = 8 * 2**20
_LABELS = ("already landed", "before", "this subgoal")
_MARKER = re.compile(rb"^(?:<{7} already landed|>{7} this subgoal)\r?$", re.MULTILINE)


class Rebased(NamedTuple):
    entry: Entry | None
    conflict: str = ""  # what the agent needs to know of it


def rebased(snapshots: SnapshotStore, edit: Edit, landed: Entry | None) -> Rebased:
    if same(landed, edit.before) or same(landed, edit.after):
        return Rebased(edit.after)
    if edit.after is None:
        return Rebased(landed, "you deleted it, and another subgoal changed it; their version is there")
    if landed is None:
        return Rebased(edit.after, "another subgoal deleted or moved it; your version is there")
    entry, clean = merge(snapshots, edit.before, landed, edit.after)
    if clean:
        return Rebased(entry)
    sides = (landed, edit.before, edit.after)
    if not all(_is_text(snapshots, side) for side in sides if side):
        return Rebased(edit.after, "another subgoal changed it too, and it is no text; your version is there")
    text, clean = _with_markers([snapshots.content(side) for side in sides])
    entry = Entry(edit.after.mode, len(text), snapshots.contents.put_bytes(text), kept=True)
    return Rebased(entry, "" if clean else MARKED)


def has_new_markers(snapshots: SnapshotStore, edit: Edit) -> bool:
    def markers(side: Entry | None) -> int:
        return len(_MARKER.findall(snapshots.content(side))) if side and side.size <= 3 * _MOST_BYTES else 0

    found = markers(edit.after)
    return bool(found) and found > markers(edit.before)


def _is_text(snapshots: SnapshotStore, side: Entry) -> bool:
    is_small_file = stat.S_ISREG(side.mode) and side.kept and side.size <= _MOST_BYTES
    return is_small_file and b"\0" not in snapshots.content(side)


def _with_markers(texts: list[bytes]) -> tuple[bytes, bool]:
    """git writes the merge over the first file, and its exit code counts the conflicts."""
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, str(number)) for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text)
        labels = (part for label in _LABELS for part in ("-L", label))
        try:
            git("merge-file", "--diff3", *labels, *files, cwd=Path(name))
        except GitFailed:
            if not _MARKER.search(files[0].read_bytes()):
                raise
            return files[0].read_bytes(), False
        return files[0].read_bytes(), True
