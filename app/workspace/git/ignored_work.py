"""What a clone's runs wrote that no commit holds, since it is ignored."""

import os
from collections.abc import Container
from pathlib import Path

from app.workspace.snapshots.entries import net
from app.workspace.snapshots.gitignore import lineage, parent
from app.workspace.snapshots.globs import is_disposable, is_dropping
from app.workspace.snapshots.ignoring import IgnoreRules
from app.workspace.snapshots.state import Row

# Snapshots keep these, so that a rollback restores them, but a build makes them again.
_BUILD_FOLDERS = ("dist", "build")
_BUILD_FILES = ("package.json", "pyproject.toml", "setup.py", "go.mod", "Makefile")
_BUILT_ENDINGS = (".egg-info/", ".pyc", ".o", ".class", ".tsbuildinfo")


def ignored_work(root: Path, rules: IgnoreRules, rows: list[Row], ignored: Container[str]) -> set[str]:
    """Those of the `ignored` files that a run wrote, or the ignored folders around them.

    Installed packages, caches and build output are left out.
    """
    by_runs = {row.edit.path for row in rows if row.author == "run"}
    return {
        edit.within or edit.path
        for edit in net(row.edit for row in rows)
        if edit.path in by_runs
        and edit.path in ignored
        and not (edit.disposable or _can_be_made_again(root, rules, edit.path))
    }


def _can_be_made_again(root: Path, rules: IgnoreRules, path: str) -> bool:
    steps = lineage(path)
    folders = filter(rules.cover, steps[:-1])
    return (
        is_dropping(path)
        or any(step.endswith(_BUILT_ENDINGS) for step in steps)
        or any(is_disposable(root, folder[:-1]) or _is_built(root, folder) for folder in folders)
    )


def _is_built(root: Path, folder: str) -> bool:
    """Reports and data go by these names too, so they count only beside the file of a build tool."""
    above = root / parent(folder)
    return Path(folder).name in _BUILD_FOLDERS and any(os.path.exists(above / it) for it in _BUILD_FILES)
