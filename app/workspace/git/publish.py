"""Takes a clone's commits to where the user can reach them: their repository, or the remote."""

from contextlib import suppress

from app.core.failures import Fault
from app.workspace.git.command import git, git_line
from app.workspace.git.remotes import git_with_remote
from app.workspace.layout import START, Layout

_PUSHED = "refs/autopilot/pushed"  # below it, each branch as it was pushed
_MOST_BRANCHES = 20


def publish_branch(layout: Layout, branch: str, tip: str) -> str:
    """Returns the branch that now holds `tip`."""
    try:
        if layout.source:
            only_these = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
            specs = (f"+refs/heads/{branch}:refs/remotes/{branch}", f"+{START}:refs/{branch}/start")
            git("fetch", "-q", *only_these, layout.repository, *specs, cwd=layout.source, as_user=True)
        elif layout.options.push:
            return _pushed_to(layout, tip) or _push(layout, branch, tip)
    except Fault as fault:
        kept = f"Commit {tip[:12]} is kept in {layout.repository}. The session's next turn tries again."
        raise Fault(f"{fault}\n{kept}") from None
    return branch


def is_published(layout: Layout, tip: str) -> bool:
    if layout.source is None:
        return bool(_pushed_to(layout, tip))
    with suppress(Fault):
        return bool(git_line("for-each-ref", "--count=1", "--contains", tip, cwd=layout.source, as_user=True))
    return False


def _pushed_to(layout: Layout, tip: str) -> str:
    listing = ("for-each-ref", "--count=1", "--format=%(refname:lstrip=3)", "--points-at", tip, _PUSHED)
    return git_line(*listing, cwd=layout.repository)


def _push(layout: Layout, first_choice: str, tip: str) -> str:
    """Never by force: a branch that someone else has added to gives way to the next."""
    url, store = layout.options.workspace, layout.repository
    for branch in (first_choice, *(f"{first_choice}-{number}" for number in range(2, _MOST_BRANCHES + 1))):
        try:
            push = ("push", "-q", "--no-follow-tags", url, f"{tip}:refs/heads/{branch}")
            git_with_remote(layout.settings, url, *push, cwd=store)
        except Fault as fault:
            if "! [rejected]" not in str(fault):
                raise
        else:
            git("update-ref", f"{_PUSHED}/{branch}", tip, cwd=store)
            return branch
    raise Fault(f"All {_MOST_BRANCHES} of the session's branches have someone else's commits.")
