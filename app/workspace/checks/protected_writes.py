"""Puts back what checks wrote to protected paths, and keeps a copy of it."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from app.disk import disk_errors
from app.workspace.checks.protection import protected_among
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, net, read_now, same
from app.workspace.snapshots.globs import is_dropping
from app.workspace.snapshots.store import SnapshotStore


def protected_writes(snapshots: SnapshotStore) -> list[Edit]:
    """Those of the checks since the last run, so also any that a crash left in place."""
    state = snapshots.state
    rows = snapshots.rows(state.turn) if state.protect else []
    edits = net(row.edit for row in rows if row.author == "check" and row.run == state.run)
    return [
        edit
        for edit in protected_among(state, edits).values()
        if all(side.restorable for side in edit.sides) and not is_dropping(edit.path)
    ]


@disk_errors("put back what a check wrote to a protected path")
def put_back(snapshots: SnapshotStore, edits: Sequence[Edit], session: Path) -> Path:
    """Returns the folder that holds what was replaced. A file that has changed again is the user's."""
    root = snapshots.root.resolve()
    (session / "displaced").mkdir(exist_ok=True)
    copies = Path(tempfile.mkdtemp(prefix=f"turn-{snapshots.state.turn}-", dir=session / "displaced"))
    for edit in sorted(edits, key=lambda edit: edit.before is not None):  # a link may be in a folder's way
        path = root / edit.path
        if not same(read_now(root, edit.path, edit.after, digest_of), edit.after):
            continue
        if edit.after:
            (copies / edit.path).parent.mkdir(parents=True, exist_ok=True)
            snapshots.copy(edit.after, copies / edit.path)
            path.unlink()
        if edit.before and os.path.realpath(path.parent) == str(path.parent) and not path.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            snapshots.copy(edit.before, path)
    return copies
