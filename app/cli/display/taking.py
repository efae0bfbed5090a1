"""A clone's work is not in the user's folder until they take it."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from app.core.failures import Fault
from app.workspace.git import git, git_line, git_paths
from app.workspace.layout import UNCOMMITTED

_PATCH = ("diff-tree", "-p", "--binary")


def command_to_take(source: str, branch: str) -> str:
    there = shlex.join(["git"] if source == os.getcwd() else ["git", "-C", source])
    with suppress(Fault):
        if base := _base_of_patch(Path(source), branch):
            return f"{there} {shlex.join([*_PATCH, base, branch])} | {there} apply"
    return f"{there} merge {shlex.quote(branch)}"


def _base_of_patch(source: Path, branch: str) -> str | None:
    """Git refuses to merge a branch that holds the folder's uncommitted changes. Then a patch has to do."""
    log = git_line("log", "--reverse", "--format=%h %s", f"HEAD..{branch}", cwd=source, as_user=True)
    (start, _, subject), *later = (line.partition(" ") for line in log.split("\n"))
    if subject != UNCOMMITTED or not git_paths("status", "--porcelain", cwd=source):
        return None
    for commit, _, _ in reversed(later[:-1]):  # the user may have taken some turns already
        with suppress(Fault):
            patch = git(*_PATCH, start, commit, cwd=source, as_user=True)
            git("apply", "--reverse", "--check", cwd=source, feed=[patch], as_user=True)
            return commit
    return start
