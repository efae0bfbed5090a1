"""A policy as bubblewrap's mounts."""

import os
from pathlib import Path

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
