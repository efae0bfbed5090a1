"""The jobs that an agent's shell commands leave running, which end with its run."""

import os
import shlex
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

lazy import psutil


def running_now() -> set[int]:
    return set(psutil.pids())


def running_jobs(tree: int, earlier: Collection[int]) -> dict[int, str]:
    """The commands, by process id, of the tree's processes that are not among the earlier ones."""
    children = defaultdict[int, list[psutil.Process]](list)
    with suppress(psutil.Error):
        for process in psutil.Process(tree).children(recursive=True):
            with suppress(psutil.Error):
                children[process.ppid()].append(process)

    def jobs(parent: int) -> Iterator[tuple[int, str]]:
        for child in children[parent]:
            with suppress(psutil.Error):
                if child.pid in earlier:
                    yield from jobs(child.pid)
                elif not _is_server(child) and (command := child.cmdline()):
                    # A shell's own command line is mostly the agent's wrapping.
                    inner = list(jobs(child.pid)) if {"-c", "-lc"} & set(command) else []
                    yield from inner or [(child.pid, shlex.join(command))]

    return dict(jobs(tree))


def _is_server(process: psutil.Process) -> bool:
    """An MCP or language server, which the agent talks to over both of its standard streams."""
    try:
        modes = [os.stat(f"/proc/{process.pid}/fd/{number}").st_mode for number in (0, 1)]
    except OSError:
        return False
    return all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes)
