"""Bounds how many sessions run an agent or checks at once, over all of a machine's workers."""

import fcntl
import os
import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from app.processes.limits import agents_at_once
from app.settings import Settings


class NoSlot(Exception):
    """All are taken. The message says so to the user."""


@contextmanager
def slot(settings: Settings) -> Iterator[None]:
    """A slot is a locked file, so a worker that dies frees its own."""
    count, folder = agents_at_once(settings), _folder(settings.home)
    first = random.randrange(min(count, 1000))
    for number in range(first, first + count):
        descriptor = _open(folder, number % count)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield
            return
        finally:
            os.close(descriptor)
    raise NoSlot(f"Other sessions are at work, and this machine runs {count} at once (max_agents).")


@cache
def _folder(home: Path) -> Path:
    return home / "slots" / socket.gethostname()


def _open(folder: Path, number: int) -> int:
    try:
        return os.open(f"{folder}/{number}", os.O_RDWR | os.O_CREAT, 0o600)
    except FileNotFoundError:
        folder.mkdir(parents=True, exist_ok=True)
        return _open(folder, number)
