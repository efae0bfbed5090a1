"""Given edits, as the plan of a rollback: so they keep all that they displace, and outlast a kill."""

import stat
from collections.abc import Sequence

from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.state import Row

_FOLDER = Entry(stat.S_IFDIR | 0o755)


def rows_to_revert(edits: Sequence[Edit]) -> list[Row]:
    """Reverting these makes the edits, and removes the folders that they empty."""
    emptied = {folder for edit in edits if not edit.after for folder in lineage(edit.path)[:-1]}
    opposites = (
        *(Edit(edit.path, edit.after, edit.before) for edit in edits),
        *(Edit(folder, None, _FOLDER) for folder in emptied),
    )
    return [Row(0, 0, "run", edit) for edit in opposites]
