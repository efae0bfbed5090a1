"""What a session's edits come to, with the user's own kept apart. Start here to build on snapshots.

    with open_store(layout.snapshots) as snapshots:
        for edit in edits_since(snapshots, turn):         # the session's net edits
            snapshots.content(edit.before)                # a side as bytes
            snapshots.copy(edit.after, target)            # or at a path
        fingerprint(snapshots)                            # of the folder's content

These read the last snapshot, which is taken as each run and each check ends. `Workspace.look` takes a new
one, and tells whether the user has changed anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, Entry, same
from app.workspace.snapshots.listings import Tree
from app.workspace.snapshots.merging import Merged, without
from app.workspace.snapshots.state import Row
from app.workspace.snapshots.store import SnapshotStore


def edits_since(snapshots: SnapshotStore, turn: int) -> list[Edit]:
    """The session's net edits from the start of `turn` until the last snapshot, by path.

    `after` is the present side. `before` is the baseline's: the present without the session's work, so with
    the user's own edits joined in, whenever they made them. Where both changed the same lines, the user's
    count. A side is None if there is no file. The content of an edit that is `ignored` must not be shown.
    New files that only checks made are left out. Of `disposable` folders there are only examples.
    """
    by_path = _shown_spans(snapshots.rows(turn))
    tree = Tree(snapshots.contents, snapshots.state.snapshot.top) if by_path else None
    return _net(snapshots, by_path, {path: _shown(tree.file(path)) for path in by_path if tree})


def edits_of(snapshots: SnapshotStore, rows: Iterable[Row]) -> list[Edit]:
    """Like `edits_since`, for some rows, and with each file as the last of them left it."""
    by_path = _shown_spans(rows)
    return _net(snapshots, by_path, {path: spans[-1].after for path, spans in by_path.items()})


def fingerprint(snapshots: SnapshotStore) -> str:
    """Of the last snapshot's files: equal for equal names, modes and content. It costs nothing.

    Ignored files, empty folders and new files that only checks made do not count.
    """
    top = snapshots.state.snapshot.top
    return (top and top.fingerprint) or digest_of(b"")


def spans_by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    """Each path's edits, joined where nobody else wrote in between."""
    by_path: defaultdict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        spans = by_path[edit.path]
        if spans and same(spans[-1].after, edit.before):
            spans[-1] = spans[-1]._replace(after=edit.after)
        else:
            spans.append(edit)
    return dict(sorted(by_path.items()))


def undone(snapshots: SnapshotStore, spans: Sequence[Edit], now: Entry | None) -> Merged:
    """A file without these edits to it."""
    clean = True
    for span in reversed(spans):
        now, fitted = without(snapshots, span, now)
        clean &= fitted
    return Merged(now, clean)


def _net(
    snapshots: SnapshotStore, by_path: dict[str, list[Edit]], present: dict[str, Entry | None]
) -> list[Edit]:
    edits = (
        Edit(path, undone(snapshots, spans, present[path]).entry, present[path])
        for path, spans in by_path.items()
    )
    return [edit for edit in edits if not same(edit.before, edit.after)]


def _shown_spans(rows: Iterable[Row]) -> dict[str, list[Edit]]:
    edits = (Edit(row.edit.path, _shown(row.edit.before), _shown(row.edit.after)) for row in rows)
    return spans_by_path(edit for edit in edits if not same(edit.before, edit.after))


def _shown(entry: Entry | None) -> Entry | None:
    return None if entry and entry.litter else entry
