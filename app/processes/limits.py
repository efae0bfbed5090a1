"""What one process tree may use, and whether it has used more."""

import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from app.disk import read_text
from app.processes.memory import memory_in_use
from app.settings import Settings

_GIB = 2**30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Below the floor a tree may still write this much, so that only those which fill the disk are stopped.
_SMALL_WRITES = 32 * 2**20


@cache
def machine_memory() -> int:
    """In a container, what it is given."""
    limits = (read_text(Path(each)).strip() for each in _CONTAINER_LIMITS)
    return min([psutil.virtual_memory().total, *(int(each) for each in limits if each.isdigit())])


def agents_at_once(settings: Settings) -> int:
    return settings.max_agents or max(2, machine_memory() // _GIB)


class Limits:
    """Of one tree, which writes to the disks that hold `folders`."""

    def __init__(self, settings: Settings, folders: Sequence[Path]) -> None:
        self._settings = settings
        self._disks = [_Disk(folder, settings.min_free_disk) for folder in folders]

    def breach(self, pids: Sequence[int]) -> str | None:
        """The limit that the tree's processes are over, as the end of a sentence. Parents come first."""
        settings = self._settings
        if len(pids) > settings.max_run_processes:
            return f"it had more than {settings.max_run_processes} processes (max_run_processes)"
        memory = settings.max_run_memory or machine_memory() // 2
        if memory_in_use(pids, exact_above=memory) > memory:
            return f"it used more than {_size(memory)} of memory (max_run_memory)"
        written = _bytes_written(pids)
        return next(filter(None, (disk.breach(written) for disk in self._disks)), None)


@dataclass
class _Disk:
    folder: Path
    floor: int | None
    # The free room, and what the tree had written, when the disk was last seen above its floor.
    free: int = 0
    written: int = 0

    def breach(self, written: int | None) -> str | None:
        try:
            total, _, free = shutil.disk_usage(self.folder)
        except OSError:
            return None
        floor = min(2 * _GIB, total // 20) if self.floor is None else self.floor
        if free >= floor:
            self.free, self.written = free, written or 0
            return None
        self.free = max(self.free, free)
        lost = self.free - free
        if min(lost, lost if written is None else written - self.written) <= _SMALL_WRITES:
            return None
        return (
            f"it kept writing with less than {_size(floor)} free on the disk that holds {self.folder} "
            "(min_free_disk)"
        )


def _bytes_written(pids: Sequence[int]) -> int | None:
    """A parent's count includes its dead children's. Only Linux keeps one."""
    if sys.platform != "linux":
        return None
    total = 0
    for pid in pids:
        with suppress(OSError), open(f"/proc/{pid}/io") as counts:
            total += sum(map(int, re.findall(r"\nwrite_bytes: (\d+)", counts.read())))
    return total


def _size(size: int) -> str:
    return f"{round(size / _GIB, 1):g} GiB" if size >= _GIB else f"{size // 2**20} MiB"
