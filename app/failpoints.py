"""Named moments, each just after a write, at which a test can have the process die."""

from collections.abc import Callable

observers: list[Callable[[str], None]] = []  # empty outside tests


def failpoint(name: str) -> None:
    for observe in observers:
        observe(name)
