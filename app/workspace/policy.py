"""What a sandboxed program may see and write."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from app.workspace.git_guards import neighbours_secrets
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.mounts import Access, Mounts
from app.workspace.repository import find_repository
from app.workspace.toolchains import CACHES, SYSTEM, is_what_it_claims, toolchains

_SHARED = ("/tmp", "/var/tmp", "/run", "/proc", "/dev")
_ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")


def too_wide(path: Path, service: Path) -> bool:
    """Whether opening this real path would lay open the home folder, the service or shared sockets."""
    private = (Path.home(), service, tempfile.gettempdir(), *_SHARED)
    return any(Path(os.path.realpath(each)).is_relative_to(path) for each in private)


def mounts_for(layout: Layout, launch: Launch, env: Mapping[str, str], program: Path, user: str) -> Mounts:
    """`user` is "agent", "review" or "check". Each has its own caches, so none can plant for another."""
    service, home = layout.settings.home.resolve(), Path.home()
    originals = _originals(layout)
    cache = _cache(layout.state / "caches" / user)
    own = {"agent": [layout.agent_state], "review": [layout.review_state]}.get(user, [])
    allowed = [Path(each).expanduser() for each in layout.options.allow]

    def outside(paths: Iterable[Path], *folders: Path) -> list[Path]:
        # An agent can turn anything in its own folders into a link to a secret.
        untrusted = tuple(f"{each}/" for each in (layout.work, *own, cache, *folders))
        return [each for each in dict.fromkeys(paths) if not f"{each}/".startswith(untrusted)]

    def harmless(path: Path) -> bool:
        real = Path(os.path.realpath(path))
        hidden = any(real.is_relative_to(each) for each in (service, *originals))
        return not hidden and not too_wide(real, service) and is_what_it_claims(path, real)

    mounts = Mounts()
    mounts.add(Access.READ, map(Path, SYSTEM))
    mounts.add(Access.EMPTY, [Path("/tmp"), Path("/var/tmp"), *([home] if home.name else [])])
    tools = outside(toolchains(env, program, layout.work), *launch.writable, *allowed)
    mounts.add(Access.READ, filter(harmless, filter(os.path.exists, tools)))
    _show_repository(mounts, layout, service, allowed)
    mounts.add(Access.WRITE if launch.role == "work" else Access.READ, outside(allowed, *launch.writable))
    mounts.add(Access.EMPTY, [service, *originals])
    if os.geteuid() == 0:
        mounts.add(Access.EMPTY, map(Path, _ROOTS_SECRETS))
    mounts.add(Access.READ, outside(launch.readable, *launch.writable))
    mounts.add(Access.WRITE, [*outside(launch.writable), *own, cache])
    mounts.add(Access.EMPTY, launch.private)
    mounts.forget_below(layout.work.resolve())
    mounts.add(Access.WRITE if launch.role == "work" else Access.READ, [layout.work])
    if launch.role == "review":
        mounts.add(Access.READ, [layout.review_dir])
    for name in CACHES:
        mounts.link(home.resolve() / name, cache / name)
    return mounts


def _originals(layout: Layout) -> list[Path]:
    """What a clone was made from: a check that reached it could pass on the wrong code."""
    named = (layout.source, layout.options.env.get("VIRTUAL_ENV")) if layout.isolated else ()
    return [Path(each).resolve() for each in named if each]


def _show_repository(mounts: Mounts, layout: Layout, service: Path, allowed: Sequence[Path]) -> None:
    work = layout.work
    if layout.isolated:
        mounts.add(Access.READ, [layout.repository])
    elif (found := find_repository(work)) and not too_wide(found.top, service):
        mounts.add(Access.READ, (it for it in (found.top, found.common_dir) if not it.is_relative_to(work)))
        if found.top != work:
            secrets = neighbours_secrets(found.top, work)
            mounts.add(Access.EMPTY, (it for it in secrets if not any(map(it.is_relative_to, allowed))))


def _cache(folder: Path) -> Path:
    if not folder.exists():
        for name in CACHES:
            (folder / name).mkdir(parents=True, exist_ok=True)
    return folder
