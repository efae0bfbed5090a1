"""What no snapshot holds is read-only in the sandbox, unless the user has opened it."""

from pathlib import Path
from typing import cast

from app.core.evidence import UnkeptPath, WhyUnkept
from app.workspace.layout import Layout
from app.workspace.snapshots.entries import shown
from app.workspace.snapshots.listings import at_risk
from app.workspace.snapshots.store import SnapshotStore, open_store


def unkept_paths(layout: Layout, snapshots: SnapshotStore) -> tuple[UnkeptPath, ...]:
    """For the user, the writable ones first."""
    opened = opened_paths(layout)
    found = [
        UnkeptPath(
            shown(path),
            why,
            layout.sandboxed and not any(map((layout.work / path).is_relative_to, opened)),
        )
        for path, why in _at_risk(snapshots)
    ]
    return tuple(sorted(found, key=lambda each: each.read_only))


def read_only_paths(layout: Layout) -> list[Path]:
    opened = opened_paths(layout)
    with open_store(layout.snapshots) as snapshots:
        paths = [layout.work / path for path, _ in _at_risk(snapshots)]
    return [path for path in paths if not any(map(path.is_relative_to, opened))]


def opened_paths(layout: Layout) -> list[Path]:
    """The paths in `allow` that lie in the folder. One that leads through a link opens nothing."""
    allowed = (Path(each).expanduser() for each in layout.options.allow)
    inside = (path for path in allowed if path.is_relative_to(layout.work) and path.resolve() == path)
    return [path for path in inside if ".git" not in path.parts]


def _at_risk(snapshots: SnapshotStore) -> list[tuple[str, WhyUnkept]]:
    top = snapshots.state.snapshot.top
    found = at_risk(snapshots.contents, top) if top and top.unkept else []
    return [(path, cast(WhyUnkept, entry.unkept)) for path, entry in found]
