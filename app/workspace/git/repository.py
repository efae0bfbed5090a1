"""Finds the git repository around a folder, without running git."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.disk import read_text
from app.workspace.layout import is_git_url


@dataclass(frozen=True)
class Repository:
    top: Path
    common_dir: Path  # the `.git` that holds the objects, also for a linked worktree


def find_repository(folder: Path) -> Repository | None:
    for top in (folder, *folder.parents):
        with suppress(OSError, ValueError):
            if os.path.isfile(top / ".git" / "HEAD") and not (top / ".git").is_symlink():
                return Repository(top, top / ".git")
            if os.path.isfile(top / ".git") and (common_dir := _linked(top)):
                return Repository(top, common_dir)
    return None


def has_remote(workspace: str) -> bool:
    """Whether it is a folder whose repository has one."""
    repository = None if is_git_url(workspace) else find_repository(Path(workspace))
    return repository is not None and '[remote "' in read_text(repository.common_dir / "config")


def _linked(top: Path) -> Path | None:
    """A `.git` file can name any folder, so that folder has to vouch for it."""
    git_dir = (top / (top / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    if any(git_dir.is_relative_to(parent / ".git" / "modules") for parent in top.parents):
        return git_dir
    points_back = (git_dir / (git_dir / "gitdir").read_text().strip()).resolve() == top / ".git"
    return git_dir.parent.parent if points_back and git_dir.parent.name == "worktrees" else None
