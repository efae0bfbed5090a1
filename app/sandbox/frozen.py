"""Paths that a program can neither write, make nor rename."""

import os
from contextlib import ExitStack
from pathlib import Path

from app.sandbox.placeholders import held_in_place
from app.sandbox.policy import Access, Policy


def freeze(policy: Policy, running: ExitStack) -> list[int]:
    """Turn the frozen paths into rules. Returns the descriptors that keep their placeholders there."""
    held = []
    for given in policy.frozen:
        path = Path(os.path.realpath(given))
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
