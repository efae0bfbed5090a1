"""Baselines of protected paths: the last content of each that no run wrote."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from app.workspace.snapshots.entries import Edit, read_now, same
from app.workspace.snapshots.globs import Globs, is_dropping, literal
from app.workspace.snapshots.store import Row, State, Suspect


def protected_globs(state: State) -> Globs:
    return Globs([*state.protect, *map(literal, state.linked)])


def blame(state: State, edits: Iterable[Edit]) -> None:
    """Note what a run wrote. Putting the baseline back clears a path."""
    for path, edit in protected_among(state, edits).items():
        baseline = state.suspects.pop(path, Suspect(edit.before, None)).baseline
        if not same(baseline, edit.after):
            state.suspects[path] = Suspect(baseline, edit.after)


def reconsider(state: State, root: Path) -> None:
    """Between runs, a user's edit is the new baseline. A check's is not, or it could launder a run's."""
    for path, (baseline, settled) in list(state.suspects.items()):
        now = read_now(root, path, settled)
        if same(now, baseline) or not (state.checking or same(now, settled)):
            del state.suspects[path]
        else:
            state.suspects[path] = Suspect(baseline, now)


def protected_among(state: State, edits: Iterable[Edit]) -> dict[str, Edit]:
    globs = protected_globs(state)
    return {edit.path: edit for edit in edits if _is_protected(edit, globs)}


def protect_anew(state: State, globs: Iterable[str], rows: Iterable[Row]) -> None:
    """The session's globs have changed: work the baselines out from its whole history."""
    state.protect, state.linked, state.suspects = list(globs), [], {}
    protected = protected_globs(state)
    for row in rows:
        if _is_protected(row.edit, protected):
            earlier = state.suspects.get(row.edit.path)
            unbroken = earlier and same(earlier.settled, row.edit.before)
            baseline = earlier.baseline if earlier and unbroken else row.edit.before
            state.suspects[row.edit.path] = Suspect(baseline, row.settled)


def follow_links(state: State, root: Path, links: Iterable[str]) -> None:
    """Where the user's protected path is a link, protect what it leads to as well."""
    globs, top = protected_globs(state), root.resolve()
    for path in filter(globs.match_link, links):
        target = Path(os.path.realpath(root / path))
        if top in target.parents and (name := str(target.relative_to(top))) not in state.linked:
            state.linked.append(name)


def _is_protected(edit: Edit, globs: Globs) -> bool:
    if edit.ignored and is_dropping(edit.path):
        return False
    opaque = any(not stat.S_ISREG(side.mode) for side in edit.sides)
    return globs.match_link(edit.path) if opaque else globs.match(edit.path)
