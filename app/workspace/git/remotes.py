"""Git URLs as workspaces: which are allowed, and how the service signs in to them."""

import base64
import os
import re
from pathlib import Path

from app.core.failures import Fault
from app.settings import RemoteTable, Settings
from app.workspace.git.command import GitFailed, git

# No escapes, queries or passwords: a server might read them as another path than the one matched here.
_PLAIN_URL = re.compile(
    r"((https?|git)://\w[\w.-]*(:\d+)?/|ssh://(\w[\w.-]*@)?\w[\w.-]*(:\d+)?/|file:///|\w[\w.-]*@\w[\w.-]*:/?)"
    r"(?P<path>[\w~.][\w.~+@/-]*)",
    re.ASCII,
)


def is_plain_url(url: str) -> bool:
    found = _PLAIN_URL.fullmatch(url)
    return found is not None and all(part.strip(".") for part in found["path"].removesuffix("/").split("/"))


def remote_for(settings: Settings, url: str) -> RemoteTable | None:
    """The remote with the longest prefix that covers whole segments of this URL."""

    def covers(prefix: str) -> bool:
        stem = prefix.removesuffix("/")
        return url in (stem, f"{stem}.git") or url.startswith(prefix if prefix.endswith(":") else f"{stem}/")

    matching = [each for each in settings.remotes.values() if each.prefix and covers(each.prefix)]
    return max(matching, key=lambda each: len(each.prefix), default=None) if is_plain_url(url) else None


def git_with_remote(settings: Settings, url: str, *arguments: str | Path, cwd: Path) -> None:
    remote = remote_for(settings, url)
    if remote is None:
        raise Fault("The workspace's URL is not under the prefix of any [remotes.NAME] in autopilot.toml.")
    config = {"safe.bareRepository": "all"}  # the one that it runs in is the service's own
    if remote.token_env is None:
        git(*arguments, cwd=cwd, as_user=True, config=config)
        return
    token = os.environ.get(remote.token_env, "").strip()
    if not token:
        raise Fault(f"{remote.token_env} is not set. Give it the token for {remote.prefix} and restart.")
    basic = base64.b64encode(f"{remote.username}:{token}".encode()).decode()
    site = "/".join(url.split("/")[:3])  # Git LFS also talks to other hosts
    # A redirect would carry the header to a place that no prefix allows.
    config |= {f"http.{site}/.extraHeader": f"Authorization: Basic {basic}", "http.followRedirects": "false"}
    try:
        git(*arguments, cwd=cwd, as_user=True, config=config)
    except GitFailed as failure:
        texts = (str(failure), failure.output)
        raise GitFailed(*(text.replace(basic, "***").replace(token, "***") for text in texts)) from None
