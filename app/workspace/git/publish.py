"""Takes a clone's commits to where the user can reach them: their repository, or the remote."""

from contextlib import suppress
from threading import Event

from app.core.failures import Fault, Stopped
from app.core.text import clean, clip
from app.disk import disk_errors
from app.workspace.git.command import GitFailed, git, git_line, git_stopped_by
from app.workspace.git.large_files import LargeFiles
from app.workspace.git.remotes import git_with_remote
from app.workspace.interface import PublishStopped
from app.workspace.layout import START, Layout

# It brings what is named, and changes nothing else in the user's repository.
NARROW_FETCH = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
_PUSHED = "refs/autopilot/pushed"  # below it, each branch as it was pushed
_MOST_BRANCHES = 20
_BEHIND = "[rejected]"  # by git itself, unlike "[remote rejected]": the push would need force


@disk_errors("hand the work back")
def publish_branch(layout: Layout, branch: str, tip: str, stop: Event) -> str:
    """Returns the branch that now holds `tip`."""
    kept = f"Commit {tip[:12]} is kept in {layout.repository}. The session's next turn tries again."
    try:
        if layout.source:
            specs = (f"+refs/heads/{branch}:refs/remotes/{branch}", f"+{START}:refs/{branch}/start")
            LargeFiles(layout.repository, layout.source).hand_back()
            # A turn that was cancelled earlier still hands its work to the user's own repository.
            with git_stopped_by(Event() if stop.is_set() else stop):
                git(*NARROW_FETCH, layout.repository, *specs, cwd=layout.source, as_user=True)
        elif layout.options.push:
            return _pushed_to(layout, tip) or _push(layout, branch, tip, stop)
    except Stopped:
        raise PublishStopped(tip, f"The work was not handed back. {kept}") from None
    except Fault as fault:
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


def _push(layout: Layout, first_choice: str, tip: str, stop: Event) -> str:
    """Never by force: a branch that someone else has added to gives way to the next."""
    url, store = layout.options.workspace, layout.repository
    if LargeFiles(store, None).any_kept():
        with git_stopped_by(stop):
            git_with_remote(layout.settings, url, "lfs", "push", "origin", tip, cwd=store)
    for branch in (first_choice, *(f"{first_choice}-{number}" for number in range(2, _MOST_BRANCHES + 1))):
        try:
            push = ("push", "--porcelain", "--no-follow-tags", url, f"{tip}:refs/heads/{branch}")
            with git_stopped_by(stop):
                git_with_remote(layout.settings, url, *push, cwd=store)
        except GitFailed as failure:
            summary, reason = refusal_in(failure.output)
            if summary != _BEHIND:
                raise Fault(f"{failure}\n{clip(clean(reason), 500)}".rstrip()) from None
        else:
            git("update-ref", f"{_PUSHED}/{branch}", tip, cwd=store)
            return branch
    raise Fault(f"All {_MOST_BRANCHES} of the session's branches have someone else's commits.")


def refusal_in(porcelain: str) -> tuple[str, str]:
    """The summary and reason of the ref that failed. Its line is `! TAB FROM:TO TAB SUMMARY (REASON)`."""
    for flag, *fields in (line.split("\t", 2) for line in porcelain.split("\n")):
        if flag == "!":
            summary, _, reason = fields[-1].partition(" (")
            return summary, reason.removesuffix(")")
    return "", ""
