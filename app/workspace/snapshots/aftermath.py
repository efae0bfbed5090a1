"""Tells a program's edits from later ones by change times, when no snapshot was taken as it ended."""

import os
from collections.abc import Sequence
from pathlib import Path

from app.workspace.snapshots.entries import Edit, status_at
from app.workspace.snapshots.gitignore import lineage, parent

_TICK_NS = 20 * 10**6


def made_until(root: Path, edits: Sequence[Edit], started_ns: int, ended_ns: int) -> list[Edit]:
    """Those of the edits that were made while the program was alive."""
    new_folders = {edit.path for edit in edits if edit.is_folder and not edit.before}

    def changed_at(path: str) -> int:
        status = status_at(root, path)
        moment = status.st_ctime_ns if status else ended_ns + 1
        # A file that is older than the program came here with a folder that was moved.
        moved = next((each for each in lineage(path)[:-1] if each in new_folders), None)
        return changed_at(moved) if moved and moment < started_ns - _TICK_NS else moment

    times = {edit.path: changed_at(edit.path) for edit in edits if edit.after}
    late = [edit for edit in edits if edit.after and times[edit.path] > ended_ns]
    moved_late = {edit.after.digest for edit in late if edit.after and edit.after.size and not edit.before}
    last_arrival: dict[str, int] = {}
    for path, before, after in late:
        if not (before and after and _inode(before.stamp) == _inode(after.stamp)):
            last_arrival[parent(path)] = max(times[path], last_arrival.get(parent(path), 0))

    def deleted_in_time(edit: Edit) -> bool:
        """A deletion leaves only its folder's time, and a later arrival there overwrites that.

        Then it counts as the program's, so that it is shown and can be undone.
        """
        if edit.before and edit.before.digest in moved_late:
            return False
        folder = parent(edit.path)
        while folder and not (status_at(root, folder) and os.path.isdir(root / folder)):
            folder = parent(folder)
        return os.stat(root / folder).st_ctime_ns <= max(ended_ns, last_arrival.get(folder, 0))

    own = {
        edit.path for edit in edits if (times[edit.path] <= ended_ns if edit.after else deleted_in_time(edit))
    }
    own |= new_folders.intersection(each for path in own for each in lineage(path))
    return [edit for edit in edits if edit.path in own]


def _inode(stamp: str) -> str:
    return stamp.partition(":")[0]
