"""Baselines of protected paths: the last content of each that no run wrote."""

import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, read_now, same
from app.workspace.snapshots.globs import Globs, is_dropping, literal
from app.workspace.snapshots.state import Row, State, Suspect


def protected_globs(state: State) -> Globs:
    return Globs([*state.protect, *map(literal, state.snapshot.linked)])


def blame(state: State, edits: Iterable[Edit]) -> None:
    """Note what a run wrote. Putting the baseline back clears a path."""
    for path, edit in protected_among(state, edits).items():
        baseline = state.suspects.pop(path, Suspect(edit.before, None)).baseline
        if not same(baseline, edit.after):
            state.suspects[path] = Suspect(baseline, edit.after)


def follow_check(state: State, edits: Iterable[Edit]) -> None:
    """What a check writes is no new baseline, or it could launder a run's edit."""
    blame(state, (edit for edit in edits if edit.path in state.suspects))


def follow_rollback(state: State, edits: Iterable[Edit], rows: Callable[[], Iterable[Row]]) -> None:
    """A rollback clears a path, unless it brings back what a run wrote there."""
    protected = protected_among(state, edits)
    written = (
        [row.edit for row in rows() if row.author == "run" and row.edit.path in protected]
        if protected
        else []
    )
    for path, edit in protected.items():
        runs = [each for each in written if each.path == path]
        if any(same(each.after, edit.after) for each in runs) and not same(runs[0].before, edit.after):
            blame(state, [edit])
        else:
            state.suspects.pop(path, None)


def reconsider(state: State, root: Path) -> None:
    """While no program is alive, an edit is the user's, and the new baseline."""
    for path, (_, settled) in list(state.suspects.items()):
        if not same(read_now(root, path, settled, digest_of), settled):
            del state.suspects[path]


def protected_among(state: State, edits: Iterable[Edit]) -> dict[str, Edit]:
    globs = protected_globs(state)
    return {edit.path: edit for edit in edits if _is_protected(edit, globs)}


def protect_anew(state: State, globs: Iterable[str], rows: Iterable[Row]) -> None:
    """The session's globs have changed: work the baselines out from its whole history."""
    state.protect, state.snapshot.linked, state.suspects = list(globs), [], {}
    protected = protected_globs(state)
    for _, _, author, edit in rows:
        if _is_protected(edit, protected):
            earlier = state.suspects.pop(edit.path, None)
            unbroken = earlier if earlier and same(earlier.settled, edit.before) else None
            baseline = unbroken.baseline if unbroken else edit.before
            if (unbroken or author == "run") and not same(baseline, edit.after):
                state.suspects[edit.path] = Suspect(baseline, edit.after)


def follow_links(state: State, root: Path, links: Iterable[str]) -> None:
    """Where the user's protected path is a link, protect what it leads to as well."""
    globs, top = protected_globs(state), root.resolve()
    for path in filter(globs.match_link, links):
        target = Path(os.path.realpath(root / path))
        if top in target.parents and (name := str(target.relative_to(top))) not in state.snapshot.linked:
            state.snapshot.linked.append(name)


def _is_protected(edit: Edit, globs: Globs) -> bool:
    if edit.ignored and is_dropping(edit.path):
        return False
    opaque = any(not stat.S_ISREG(side.mode) for side in edit.sides)
    return globs.match_link(edit.path) if opaque else globs.match(edit.path)
