"""Puts files back as they were before some runs."""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from app.core.failures import Conflict
from app.workspace.snapshots.entries import Edit, Entry, read_now, same, shown
from app.workspace.snapshots.store import Row, SnapshotStore


def plan_rollback(root: Path, rows: Sequence[Row]) -> tuple[list[Edit], set[str]]:
    """The edits that undo `rows`, and the names of what cannot be undone. Writes nothing."""
    by_path: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_path[row.edit.path].append(row)
    steps, lost, conflicts = [], set(), []
    for path, series in sorted(by_path.items()):
        original, settled = series[0].edit.before, series[-1].settled
        if same(original, settled):
            continue
        folder = series[-1].edit.bulk_folder
        if folder and not series[0].edit.reversible:
            lost.add(folder)
            continue
        now = read_now(root, path, settled)
        if same(now, original):
            continue
        if (original and not original.kept) or (settled and stat.S_ISDIR(settled.mode)):
            lost.add(path)
        elif _edited_between(series) or not same(now, settled):
            if folder:  # a build or a database that has moved on must not hold up the rest
                lost.add(folder)
            else:
                conflicts.append(path)
        else:
            steps.append(Edit(path, now, original))
    # What a run left may be all there is of a lost file, so beside one nothing is destroyed.
    lost |= {step.path for step in steps if lost and not (step.after or by_path[step.path][-1].edit.kept)}
    folder_of = {path: series[-1].edit.bulk_folder for path, series in by_path.items()}
    steps = [step for step in steps if not step.before or lost.isdisjoint((step.path, folder_of[step.path]))]
    leaving = {step.path for step in steps if step.after is None}
    obstructed = {step.path for step in steps if step.after and _obstructed(root, step.path, leaving)}
    lost |= {folder_of[path] for path in obstructed if folder_of[path]}
    conflicts += sorted(path for path in obstructed if not folder_of[path])
    if conflicts:
        names = ", ".join(map(shown, conflicts[:20])) + (" and more" if len(conflicts) > 20 else "")
        raise Conflict(f"Nothing was rolled back, because these files have changed since: {names}.")
    return [step for step in steps if step.path not in obstructed], lost


def apply_rollback(root: Path, snapshots: SnapshotStore, steps: Sequence[Edit]) -> list[str]:
    """Returns the paths that could not be written, each with the cause."""
    failed = []
    for step in sorted(steps, key=lambda step: step.after is not None):
        try:
            if step.after:
                _restore(root / step.path, step.after, snapshots.content(step.after))
            else:
                (root / step.path).unlink(missing_ok=True)
                _prune(root, Path(step.path))
        except OSError as error:
            failed.append(f"{step.path} ({error.strerror})")
    return failed


def _edited_between(series: Sequence[Row]) -> bool:
    return any(not same(one.settled, later.edit.before) for one, later in pairwise(series))


def _obstructed(root: Path, path: str, leaving: set[str]) -> bool:
    """Whether something that stays is in the way: a file or link above the path, or a file below it."""
    for parent in reversed(Path(path).parents[:-1]):
        if str(parent) in leaving:
            return False
        if (root / parent).is_symlink() or (root / parent).is_file():
            return True
    below = [] if (root / path).is_symlink() else (root / path).rglob("*")
    return any(not each.is_dir() and str(each.relative_to(root)) not in leaving for each in below)


def _restore(target: Path, entry: Entry, content: bytes) -> None:
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(".autopilot-restoring")
    draft.unlink(missing_ok=True)
    try:
        if stat.S_ISLNK(entry.mode):
            draft.symlink_to(os.fsdecode(content))
        else:
            draft.touch(0o600, exist_ok=False)
            draft.write_bytes(content)
            draft.chmod(stat.S_IMODE(entry.mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _prune(root: Path, path: Path) -> None:
    with suppress(OSError):
        for parent in path.parents[:-1]:
            with suppress(OSError):
                (root / parent / "__pycache__").rmdir()
            (root / parent).rmdir()
