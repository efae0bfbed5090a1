"""How much memory some processes take from the machine."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_TMPFS = re.compile(r"(?m)^\d+ \d+ (\S+) / (\S+) .* - tmpfs ")
_DOWN_TO_THE_SANDBOX = 4  # the reaper, the sandbox's own processes, and the program


def memory_in_use(pids: Sequence[int], exact_above: int) -> int:
    """An exact count is slow, so a quick one that is never too low stands, up to `exact_above`."""
    resident = 0
    for pid in pids:
        with suppress(psutil.Error):
            resident += psutil.Process(pid).memory_info().rss
    if sys.platform != "linux" or resident + psutil.virtual_memory().shared <= exact_above:
        return resident
    # Pages of files on disk are left out: the kernel takes them back. Shared pages count once.
    shares = "".join(_read(f"/proc/{pid}/smaps_rollup") for pid in pids)
    own, shared = (
        1024 * sum(map(int, re.findall(rf"\n(?:{names}): +(\d+)", shares)))
        for names in ("Pss_Anon|SwapPss", "Pss_Shmem")
    )
    return own + max(shared, _files_in_memory(pids))


def _files_in_memory(pids: Sequence[int]) -> int:
    """In the file systems that only the sandbox has, such as its home folder and /dev/shm."""
    used = dict.fromkeys((device for device, _ in _TMPFS.findall(_read("/proc/self/mountinfo"))), 0)
    for pid in pids[:_DOWN_TO_THE_SANDBOX]:
        for device, escaped in _TMPFS.findall(_read(f"/proc/{pid}/mountinfo")):
            path = f"/proc/{pid}/root" + re.sub(r"\\(\d{3})", lambda it: chr(int(it[1], 8)), escaped)
            with suppress(OSError):
                status = Path(path).stat()  # a later mount may cover it
                if device not in used and device == f"{os.major(status.st_dev)}:{os.minor(status.st_dev)}":
                    used[device] = shutil.disk_usage(path).used
    return sum(used.values())


def _read(file: str) -> str:
    try:
        return os.fsdecode(Path(file).read_bytes())
    except OSError:  # the process has ended
        return ""
