"""Edits as the bounded `Changes` that the supervisor passes on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from app.core.evidence import Changes
from app.workspace.checks.suspicion import changed_by_check, warnings_for
from app.workspace.snapshots.entries import Edit, shown
from app.workspace.snapshots.history import edits_of
from app.workspace.snapshots.store import SnapshotStore

_MAX_NAMES = 200


def of_turns(snapshots: SnapshotStore, first_turn: int, last_turn: int) -> Changes:
    edits = edits_of(snapshots, snapshots.rows(first_turn, last_turn))
    return _with_checks_warning(_summary(snapshots, edits), snapshots, first_turn, last_turn)


def of_run_and_turn(snapshots: SnapshotStore, turn: int, run: int) -> tuple[Changes, Changes]:
    """What the run alone wrote, and what its turn has come to."""
    rows = snapshots.rows(turn, turn)
    of_run = edits_of(snapshots, (row for row in rows if row.run == run and row.author != "check"))
    of_turn = edits_of(snapshots, rows)
    changes = _summary(snapshots, of_run)
    so_far = changes if of_turn == of_run else _summary(snapshots, of_turn)
    return changes, _with_checks_warning(so_far, snapshots, turn, turn)


def names(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(shown, islice(paths, _MAX_NAMES)))


def _summary(snapshots: SnapshotStore, edits: Sequence[Edit]) -> Changes:
    # No flood of files in an ignored folder may push the others' names out.
    followed = sorted((edit for edit in edits if not edit.bulk_folder), key=lambda edit: bool(edit.within))
    return Changes(len(followed), names(it.path for it in followed), warnings=warnings_for(snapshots, edits))


def _with_checks_warning(
    changes: Changes, snapshots: SnapshotStore, first_turn: int, last_turn: int
) -> Changes:
    paths = [
        path for path, turn in snapshots.state.changed_by_checks.items() if first_turn <= turn <= last_turn
    ]
    return replace(changes, warnings=(changed_by_check(paths), *changes.warnings)) if paths else changes
