"""The session's edits, as far as a commit may hold them."""

from collections.abc import Container
from pathlib import Path

from app.core.failures import Conflict
from app.workspace.git.fast_import import git_can_hold
from app.workspace.interface import FileEdit, FileSide, Outgoing
from app.workspace.snapshots.entries import Edit, some_of
from app.workspace.snapshots.history import edits_of
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules
from app.workspace.snapshots.store import SnapshotStore

MOST_BYTES = 128 * 2**20  # it passes through Redis


def outgoing(snapshots: SnapshotStore, first_turn: int, root: Path) -> Outgoing:
    """As in a clone, a new file goes in only if a diff has shown it and no rule ignores it now."""
    rules = IgnoreRules(root, outer_rules(root))

    def belongs(edit: Edit) -> bool:
        hidden = edit.ignored or snapshots.copies_secret(edit) or (not edit.before and rules.cover(edit.path))
        return not hidden and all(git_can_hold(edit.path, side.mode) for side in edit.sides)

    chosen: list[Edit] = []
    left_out = []
    for edit in edits_of(snapshots, snapshots.rows(first_turn)):
        if belongs(edit):
            chosen.append(edit)
        elif not edit.disposable:
            left_out.append(edit.path)
    by_hand = "Commit and push this work yourself."
    if unkept := [edit.path for edit in chosen if not edit.kept]:
        raise Conflict(f"No snapshot holds {some_of(unkept)}. {by_hand}")
    if sum(edit.size for edit in chosen) > MOST_BYTES:
        largest = some_of([max(chosen, key=lambda edit: edit.size).path])
        raise Conflict(
            f"The changed files exceed {MOST_BYTES >> 20} MiB; the largest is {largest}. {by_hand}"
        )
    files = (
        FileEdit(path, *(FileSide(it.mode, snapshots.content(it)) if it else None for it in (before, after)))
        for path, before, after in chosen
    )
    return Outgoing(tuple(files), tuple(left_out))


def not_committed(
    snapshots: SnapshotStore, committed: Container[str], submodules: tuple[str, ...], root: Path
) -> Outgoing:
    """Of a clone. Raises Conflict if its commits lack a part of the work, since that is in a submodule."""
    edits = [edit for edit in edits_of(snapshots, snapshots.rows()) if not edit.disposable]
    if inside := [edit.path for edit in edits if edit.path.startswith(submodules) and not edit.ignored]:
        raise Conflict(
            f"The work changes a submodule, in {some_of(inside)}, and no commit holds that. "
            f"Copy it from {root}, `autopilot take` the rest, and commit both yourself."
        )
    return Outgoing(left_out=tuple(edit.path for edit in edits if edit.after and edit.path not in committed))
