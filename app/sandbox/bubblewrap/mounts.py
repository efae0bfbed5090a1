"""A policy as bubblewrap's mounts."""

import os
from contextlib import ExitStack
from pathlib import Path

from app.sandbox.bubblewrap.placeholders import held_in_place, link_restored
from app.sandbox.policy import Access, Policy

_BIND = {Access.READ: "--ro-bind", Access.WRITE: "--bind"}


def mount_arguments(policy: Policy) -> list[str]:
    arguments, covers = [], _covers(policy)
    for path, access in sorted((dict.fromkeys(covers, Access.HIDDEN) | policy.rules).items()):
        if access is Access.HIDDEN and path in policy.backing:
            arguments += [_BIND[Access.WRITE], str(policy.backing[path]), str(path)]
        elif access is Access.THROWAWAY:
            arguments += ["--overlay-src", str(path), "--tmp-overlay", str(path)]
        elif access is not Access.HIDDEN:
            arguments += [_BIND[access], str(policy.substitutes.get(path, path)), str(path)]
        elif path in covers or path.is_dir():
            arguments += ["--tmpfs", str(path)]
        else:
            arguments += [_BIND[Access.READ], os.devnull, str(path)]
    for path, target in policy.links.items():
        if policy.access(path) is Access.HIDDEN and policy.links.keys().isdisjoint(path.parents):
            arguments += ["--symlink", str(target), str(path)]
    return arguments


def _covers(policy: Policy) -> set[Path]:
    """Folders to keep in memory, because they lead from a backed folder to a mount or a link.

    Bubblewrap would follow a link that an earlier program had left on that way.
    """
    covers = set()
    for folder, backing in policy.backing.items():
        below = [it for it in map(str, (*policy.rules, *policy.links)) if it.startswith(f"{folder}/")]
        ways = {each.removeprefix(f"{folder}/").partition("/")[:2] for each in below}
        for name, leads_on in ways:
            left = backing / name
            if left.is_symlink() or not left.is_dir():
                left.unlink(missing_ok=True)
            if leads_on and folder / name not in policy.rules:
                covers.add(folder / name)
    return covers


def freeze(policy: Policy, running: ExitStack) -> list[int]:
    """Turn the frozen paths into rules. Returns the descriptors that keep their placeholders there."""
    held = []
    for given in policy.frozen:
        path = given.parent.resolve() / given.name
        if path.is_symlink() and policy.access(path.parent) is Access.WRITE:
            running.enter_context(link_restored(path))
        path = Path(os.path.realpath(path))
        if policy.access(path) is Access.WRITE and (path.exists() or _can_create(path)):
            held.append(running.enter_context(held_in_place(path)))
            _pin(policy, path)
    return held


def _pin(policy: Policy, path: Path) -> None:
    """Make a path read-only, and mount the writable folders above it, so that none can be renamed."""
    for parent in path.parents:
        if policy.access(parent) is not Access.WRITE:
            break
        policy.rules[parent] = Access.WRITE
    policy.rules[path] = Access.READ


def _can_create(path: Path) -> bool:
    """Where the service cannot, the program cannot either, short of changing a folder that it owns."""
    nearest = next(parent for parent in path.parents if parent.exists())
    return os.access(nearest, os.W_OK) or nearest.stat().st_uid == os.geteuid()
