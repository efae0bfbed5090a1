"""Ends a process tree that goes over its limits. One thread watches all of a worker's trees.

It samples, since a cgroup takes root or delegation, and an rlimit binds one process or all of the user's.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Lock, Thread

import psutil
import structlog

from app.core.failures import OverResourceLimit, Stopped
from app.processes.limits import Limits
from app.processes.tree import ProcessTree

_TICK_S, _LONGEST_TICK_S = 0.25, 2
_REST_PER_WORK = 20  # so it takes a twentieth of a core at most, until the longest tick is reached
_IDLE_TICKS = 40

log = structlog.get_logger()


@dataclass(eq=False)
class _Watched:
    tree: ProcessTree
    limits: Limits
    since: float = field(default_factory=time.monotonic)
    breach: str | None = None


class _Watchdog:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)  # no thread follows into a fork

    def _reset(self) -> None:
        self._lock = Lock()
        self._watched: set[_Watched] = set()
        self._running = False

    def add(self, watched: _Watched) -> None:
        with self._lock:
            if not self._running:
                Thread(target=self._run, name="watchdog", daemon=True).start()
            self._running = True
            self._watched.add(watched)

    def remove(self, watched: _Watched) -> None:
        with self._lock:
            self._watched.discard(watched)

    def _run(self) -> None:
        parents: dict[int, int] = {}
        idle, rest = 0, _TICK_S
        while True:
            time.sleep(rest)
            with self._lock:
                if idle > _IDLE_TICKS and not self._watched:
                    self._running = False
                    return
                due = [each for each in self._watched if time.monotonic() - each.since >= _TICK_S]
            if idle > _IDLE_TICKS:
                parents = {}  # their ids may have been used again
            idle = 0 if due else idle + 1
            started = time.thread_time()
            try:
                parents = _inspect(due, parents) if due else parents
            except Exception:
                log.exception("limits_not_checked")
            rest = min(max(_TICK_S, (time.thread_time() - started) * _REST_PER_WORK), _LONGEST_TICK_S)


def _inspect(due: list[_Watched], known: dict[int, int]) -> dict[int, int]:
    """Returns each process's parent. One is looked up only if it is new, or its parent has gone."""
    alive, parents, children = {0, *psutil.pids()}, {}, defaultdict(list)
    for pid in alive - {0}:
        with suppress(psutil.Error):
            parents[pid] = known[pid] if known.get(pid) in alive else psutil.Process(pid).ppid()
            children[parents[pid]].append(pid)
    for watched in due:
        pids = [watched.tree.pid]
        for pid in pids:
            pids += children.pop(pid, ())
        if breach := watched.breach or watched.limits.breach(pids):
            watched.breach = breach
            watched.tree.kill()
    return parents


_watchdog = _Watchdog()


@contextmanager
def limited(tree: ProcessTree, limits: Limits) -> Iterator[None]:
    """If the tree is ended, leaving the block raises OverResourceLimit, in place of what its death caused."""
    watched = _Watched(tree, limits)
    _watchdog.add(watched)
    try:
        yield
    except Exception as error:
        if isinstance(error, Stopped) or not watched.breach:
            raise
    finally:
        _watchdog.remove(watched)
    if watched.breach:
        raise OverResourceLimit(f"The run was stopped: {watched.breach}.")
