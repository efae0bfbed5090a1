"""No mount can cover a symbolic link, so a frozen one that a program replaced is put back after it."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.disk import disk_errors, read_text, save_json
from app.sandbox.policy import Policy, within
from app.workspace.layout import Layout


@contextmanager
def links_kept(layout: Layout, policy: Policy) -> Iterator[None]:
    """They are noted on disk first, for whoever follows a worker that is killed."""
    links = {
        str(link): str(link.readlink())
        for link in policy.replaceable_links()
        if not within(link, layout.agent_homes)  # those are made anew for each run
    }
    if links:
        save_json(_note(layout), links)
    try:
        yield
    finally:
        if links:
            _restore(layout, links)


def put_links_back(layout: Layout) -> None:
    """Those that a killed worker noted."""
    if noted := read_text(_note(layout)):
        _restore(layout, json.loads(noted))


@disk_errors("put a protected link back")
def _restore(layout: Layout, links: dict[str, str]) -> None:
    for link, target in links.items():
        _put_back(Path(link), Path(target))
    _note(layout).unlink(missing_ok=True)


def _put_back(link: Path, target: Path) -> None:
    """What took its place may be the user's, so it is kept, under a name that no agent loads."""
    if link.parent.resolve() != link.parent or not link.parent.is_dir():
        return  # its folder is gone, or now leads somewhere else
    if link.is_symlink() and link.readlink() == target:
        return
    if link.exists(follow_symlinks=False):
        link.rename(f"{link}.replaced-{secrets.token_hex(3)}")
    link.symlink_to(target)


def _note(layout: Layout) -> Path:
    return layout.state / "frozen-links.json"
