"""Until when a process tree was alive, as its reaper has written it down."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_LATELY_S = 2


@dataclass(frozen=True)
class Life:
    """The file holds the latest time at which the tree was alive, then 1 if it has ended and else 0."""

    file: Path
    every_s: float
    if_orphaned: Sequence[str]  # run once the tree is gone, with its locks held, if the worker died first
    env: Mapping[str, str] = field(repr=False)  # of that command

    @staticmethod
    def ended_lately(file: Path) -> bool:
        """Not so if the worker was frozen meanwhile."""
        last_ns, ended = _read(file)
        return not ended or time.time_ns() - last_ns < _LATELY_S * 10**9


def alive_until(file: Path, started_ns: int, grace_ns: int) -> int:
    """A tree whose end nobody saw counts as alive for `grace_ns` past its last sign of life."""
    last_ns, ended = _read(file)
    return last_ns if ended else max(last_ns, started_ns) + grace_ns


def _read(file: Path) -> tuple[int, bool]:
    try:
        last_ns, ended = map(int, file.read_bytes().split())
    except OSError, ValueError:
        return 0, False
    return last_ns, bool(ended)
