"""The bare repository behind a clone: how it is filled, and how a commit is added to it."""

import re
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.failures import Fault
from app.core.text import clean
from app.search_path import trusted_program
from app.workspace.git.command import GitFailed, git, git_line
from app.workspace.git.copies import clone_url, copy_repository
from app.workspace.git.remotes import git_with_remote
from app.workspace.git.staging import source_tree
from app.workspace.git.submodules import clone_submodules, copy_submodules
from app.workspace.layout import START, UNCOMMITTED, Layout

_NOBODY = ("Autopilot", "autopilot@localhost")


def fill_store(layout: Layout, store: Path, ref: str, stop: Event) -> None:
    """`ref` is the session's branch."""
    source, options = layout.source, layout.options
    if source:
        start = _commit_named(layout, options.ref or "HEAD", source)
        copy_repository(source, store, start, stop)
        copy_submodules(source, store, start, options.ref is None, stop)
    else:
        clone_url(layout.settings, options.workspace, store)
        if git_line("symbolic-ref", "HEAD", cwd=store) == f"refs/heads/{options.branch or ''}":
            raise Fault(
                f"{options.branch} is the default branch, and work that is not approved is pushed too. "
                "Start a session with another `branch`."
            )
        start = _commit_named(layout, options.ref or _own_branch(layout, store) or "HEAD", store)
        clone_submodules(layout.settings, options.workspace, store, start)
        if trusted_program("git-lfs") and _uses_lfs(store, start):
            git_with_remote(layout.settings, options.workspace, "lfs", "fetch", "origin", start, cwd=store)
    git("update-ref", ref, start, cwd=store)
    if source and options.ref is None:
        add_commit(layout, store, ref, source_tree(store, source, start), UNCOMMITTED)
    git("update-ref", START, ref, cwd=store)


def add_commit(layout: Layout, store: Path, ref: str, tree: str, message: str) -> None:
    """As the user, unless the tree is as it was. It is not signed: nobody is there to unlock a key."""
    parent, parents_tree = git_line("rev-parse", ref, f"{ref}^{{tree}}", cwd=store).split()
    if tree != parents_tree:
        identity = dict(zip(("user.name", "user.email"), _user(layout), strict=True))
        feed = [f"{clean(message)}\n".encode()]
        commit = git("commit-tree", "-p", parent, tree, cwd=store, feed=feed, config=identity)
        git("update-ref", ref, commit.decode().strip(), parent, cwd=store)


def _user(layout: Layout) -> tuple[str, str]:
    """As their settings have it. Git's guess from the host's name would be no better than none."""
    with suppress(Fault):
        asked = ("-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
        if found := re.match(r"(.+) <(.+)>", git_line(*asked, cwd=layout.source or Path("/"), as_user=True)):
            return found[1], found[2]
    return _NOBODY


def _commit_named(layout: Layout, name: str, repository: Path) -> str:
    try:
        resolve = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return git_line(*resolve, cwd=repository, as_user=layout.source is not None)
    except GitFailed as failure:
        fix = "Name another ref." if layout.options.ref else "Make a first commit."
        raise Fault(f"{layout.options.workspace} has no commit named {name!r}. {fix}\n{failure}") from None


def _own_branch(layout: Layout, store: Path) -> str | None:
    """The branch to push to, if the remote has it already."""
    ref = f"refs/heads/{layout.options.branch}"
    existing = layout.options.branch and git_line("for-each-ref", "--format=%(refname)", ref, cwd=store)
    return ref if existing == ref else None


def _uses_lfs(store: Path, commit: str) -> bool:
    with suppress(GitFailed):
        return bool(git("grep", "-lF", "filter=lfs", commit, "--", ":(glob)**/.gitattributes", cwd=store))
    return False
