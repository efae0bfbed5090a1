"""Removes the caches that a run wrote or made stale, so that none can decide a check."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from app.workspace.snapshots.entries import Edit
from app.workspace.snapshots.globs import is_build_stamp, is_dropping


def sweep(root: Path, edits: Iterable[Edit]) -> list[Edit]:
    """Returns the edits that are not droppings."""
    real = []
    modules: defaultdict[Path, set[str]] = defaultdict(set)
    for edit in edits:
        if edit.ignored and is_dropping(edit.path):
            if edit.after and is_build_stamp(edit.path):
                _outdate(root / edit.path)
            elif edit.after:
                _remove(root / edit.path)
            continue
        real.append(edit)
        if edit.path.endswith(".py"):
            source = root / edit.path
            modules[source.parent / "__pycache__"].add(source.name.partition(".")[0])
    # Python trusts a compiled file while the source keeps its size and its time, which can be set.
    for cache, names in modules.items():
        if os.path.isdir(cache) and cache.resolve() == root.resolve() / cache.relative_to(root):
            for compiled in list(cache.glob("*.pyc")):
                if compiled.name.partition(".")[0] in names:
                    _remove(compiled)
    return real


def _outdate(stamp: Path) -> None:
    """The project's own crates are then built again. Without their stamps, its dependencies would be too."""
    with suppress(OSError):
        os.utime(stamp, (1, 1), follow_symlinks=False)


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:  # a read-only folder must not save it
        with suppress(OSError):
            path.parent.chmod(0o700 | path.parent.stat().st_mode)
            path.unlink()
