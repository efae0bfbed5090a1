"""The sandbox's policy for one of a session's programs."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from app.processes.tree import Command
from app.sandbox.policy import Access, Policy, private_folders, too_wide, within
from app.sandbox.toolchains import poetry
from app.sandbox.toolchains.programs import SYSTEM, is_what_it_claims, toolchains
from app.sandbox.toolchains.table import CACHES
from app.workspace.agent_settings import frozen_settings
from app.workspace.git.repository import find_repository
from app.workspace.git.sensitive_paths import (
    git_folders,
    hook_folders,
    neighbours_secrets,
    settings_without_credentials,
)
from app.workspace.launch import Launch
from app.workspace.layout import Layout
from app.workspace.network import gate_for
from app.workspace.own_folders import OwnFolders
from app.workspace.snapshots.unkept import opened_paths, read_only_paths

_ROOTS_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private")


def policy_for(layout: Layout, launch: Launch, command: Command, user: str, folders: OwnFolders) -> Policy:
    """`user` is "agent", "review" or "check"."""
    service, home = layout.settings.home.resolve(), Path.home()
    originals, private = _originals(layout), private_folders(service)
    own = {"agent": [layout.agent_state], "review": [layout.review_state]}.get(user, [])
    allowed = [Path(each).expanduser() for each in layout.options.allow]

    def outside(paths: Iterable[Path], *more: Path) -> list[Path]:
        # An agent can turn anything in its own folders into a link to a secret.
        untrusted = tuple(f"{each}/" for each in (layout.work, *own, layout.caches, *more))
        return [each for each in dict.fromkeys(paths) if not f"{each}/".startswith(untrusted)]

    def harmless(path: Path) -> bool:
        real = Path(os.path.realpath(path))
        hidden = any(within(real, each) for each in (service, *originals))
        return (
            not hidden and not any(within(each, real) for each in private) and is_what_it_claims(path, real)
        )

    policy = Policy(spare_home=folders.home, gate=gate_for(layout, launch, command.env))
    policy.add(Access.READ, map(Path, SYSTEM))
    policy.add(Access.HIDDEN, [Path("/tmp"), Path("/var/tmp"), *([home] if home.name else [])])
    needed = (*toolchains(command.env, Path(command.argv[0]), layout.work), *folders.named_in_settings)
    tools = outside(needed, *launch.writable, *allowed)
    policy.add(Access.READ, filter(harmless, filter(os.path.exists, tools)))
    _show_repository(policy, layout, service, allowed)
    policy.add(Access.WRITE if launch.role == "work" else Access.READ, outside(allowed, *launch.writable))
    policy.add(Access.HIDDEN, [service, *originals])
    if os.geteuid() == 0:
        policy.add(Access.HIDDEN, map(Path, _ROOTS_SECRETS))
    policy.add(Access.READ, outside(launch.readable, *launch.writable))
    policy.add(Access.WRITE, [*outside(launch.writable), *own, folders.cache, folders.scratch])
    policy.forget_below(layout.work.resolve())
    policy.add(Access.WRITE if launch.role == "work" else Access.READ, [layout.work, folders.environments])
    if launch.throwaway:
        policy.add(Access.THROWAWAY, [layout.work, folders.cache, folders.environments])
    elif launch.role == "work":
        policy.add(Access.READ, read_only_paths(layout))
        policy.add(Access.WRITE, opened_paths(layout))
    if launch.role == "review":
        policy.add(Access.READ, [layout.review_dir])
    _stand_in(policy, folders, lasting=user != "review" and not launch.throwaway)
    for path, target in launch.links.items():
        policy.link(path.resolve(), target)
    repositories = git_folders(layout)
    policy.frozen += [
        *repositories,
        *hook_folders(layout.work),
        *frozen_settings(layout, user, launch.frozen),
    ]
    for file, copy in settings_without_credentials(layout, repositories):
        policy.substitute(file, copy)
    return policy


def _originals(layout: Layout) -> list[Path]:
    """What a clone was made from: a check that reached it could pass on the wrong code."""
    named = (layout.source, layout.options.env.get("VIRTUAL_ENV")) if layout.isolated else ()
    return [Path(each).resolve() for each in named if each]


def _show_repository(policy: Policy, layout: Layout, service: Path, allowed: Sequence[Path]) -> None:
    work = layout.work
    if layout.isolated:
        policy.add(Access.READ, [layout.repository])
    elif (found := find_repository(work)) and not too_wide(found.top, service):
        policy.add(Access.READ, (it for it in (found.top, found.common_dir) if not it.is_relative_to(work)))
        if found.top != work:
            secrets = neighbours_secrets(found.top, work)
            policy.add(Access.HIDDEN, (it for it in secrets if not any(map(it.is_relative_to, allowed))))


def _stand_in(policy: Policy, folders: OwnFolders, lasting: bool) -> None:
    """Put the program's own folders and files where it looks for the user's."""
    home = Path.home().resolve()
    policy.backing[Path("/tmp").resolve()] = folders.tmp
    for name, copy in {**folders.settings, poetry.ENVIRONMENTS: folders.environments}.items():
        policy.link(home / name, copy)
    for name in CACHES:
        place, cache = home / name, folders.cache / name
        if policy.access(place) is not Access.READ or place in policy.rules:
            policy.link(place, cache)
        elif place.is_dir():  # the folder around it is on PATH, as pnpm's own installer has it
            policy.add(Access.HIDDEN, [place])
            if lasting and cache.is_dir() and cache.resolve() == cache:
                policy.backing[place] = cache
