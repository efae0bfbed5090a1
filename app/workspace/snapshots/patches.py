"""Edits as one patch."""

from collections.abc import Sequence
from pathlib import Path

from app.workspace.git import fast_import
from app.workspace.git.repository import find_repository
from app.workspace.git.scratch import FileContent, compared
from app.workspace.snapshots.entries import Edit, shown
from app.workspace.snapshots.store import SnapshotStore

MAX_DIFF = 16 * 2**20
_MAX_COMPARED = 40 * 2**20
_MAX_NOTES = 50


def full_patch(snapshots: SnapshotStore, edits: Sequence[Edit], root: Path) -> bytes:
    """For `git apply`. It holds whole files only, and names at its top those that it leaves out."""
    chosen, left_out = _choose(snapshots, sorted(edits, key=lambda edit: edit.size))
    # Git reads the paths from the repository's top, and silently skips those outside the current folder.
    repository = find_repository(root)
    inside = f"{root.relative_to(repository.top)}/" if repository and repository.top != root else ""
    before, after = (
        (FileContent(f"{inside}{it.path}", side.mode, snapshots.content(side)) for it, side in sides if side)
        for sides in ([(it, it.before) for it in chosen], [(it, it.after) for it in chosen])
    )
    parts = []
    if chosen:
        with compared(before, after) as comparison:
            parts = comparison.patches("--binary", "--find-renames")
    room = MAX_DIFF - 2**17
    for index in sorted(range(len(parts)), key=lambda index: len(parts[index].patch)):
        if (room := room - len(parts[index].patch)) < 0:
            left_out.append((parts[index].path, "cut: the diff is limited to 16 MiB"))
            parts[index] = parts[index]._replace(patch=b"")
    return _notes(left_out).encode() + b"".join(part.patch for part in parts)


def _choose(snapshots: SnapshotStore, edits: Sequence[Edit]) -> tuple[list[Edit], list[tuple[str, str]]]:
    chosen: list[Edit] = []
    left_out = []
    withheld = {}
    total = 0
    for edit in edits:
        if edit.ignored:
            if not edit.disposable:
                withheld[edit.within or edit.path] = "ignored: its content is withheld"
        elif not all(fast_import.git_can_hold(edit.path, side.mode) for side in edit.sides):
            left_out.append((edit.path, "not a file that git can hold"))
        elif not edit.kept:
            left_out.append((edit.path, "cut: too large or unreadable"))
        elif snapshots.copies_secret(edit):
            left_out.append((edit.path, "a copy of an ignored file"))
        elif total + edit.size > _MAX_COMPARED:
            left_out.append((edit.path, "cut: the diff is too long"))
        else:
            chosen.append(edit)
            total += edit.size
    return chosen, [*left_out, *sorted(withheld.items())]


def _notes(left_out: Sequence[tuple[str, str]]) -> str:
    lines = [f"# Changed but left out: {shown(path)} ({why})\n" for path, why in left_out[:_MAX_NOTES]]
    if len(left_out) > _MAX_NOTES:
        lines.append(f"# Changed but left out: {len(left_out) - _MAX_NOTES} more files\n")
    return "".join(lines)
