"""Finds where a folder has changed since a moment, by change times, which no program can set back."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from app.search_path import trusted_environment
from app.workspace.snapshots.gitignore import parent

_SLACK_NS = 2 * 10**9  # the coarsest tick of a file system
_MAX_SEARCHES = 4
_MAX_STARTS = 500


class Moment(NamedTuple):
    wall_ns: int
    steady_ns: int

    @classmethod
    def now(cls) -> Moment:
        return cls(time.time_ns(), time.monotonic_ns())


def touched_folders(root: Path, subfolders: Sequence[str], since: Moment) -> set[str] | None:
    """The folders that changed or hold a change at any depth, each ending in a slash. None if unknown.

    `find` does this several times faster than Python could, and leaves the interpreter to other sessions.
    """
    now = Moment.now()
    if abs((now.wall_ns - since.wall_ns) - (now.steady_ns - since.steady_ns)) > _SLACK_NS // 2:
        return None  # the clock was set, or this is another machine
    starts = [f"./{name}" for name in subfolders] if len(subfolders) <= _MAX_STARTS else ["."]
    try:
        paths = _changed_paths(root, starts, since.wall_ns - _SLACK_NS)
    except OSError:
        return None
    folders: set[str] = set()
    for path in paths:
        folder = f"{path[2:]}/"
        while folder and folder not in folders:
            folders.add(folder)
            folder = parent(folder)
    return folders


def _changed_paths(root: Path, starts: Sequence[str], since_ns: int) -> list[str]:
    count = min(len(starts), os.cpu_count() or 1, _MAX_SEARCHES)
    with ExitStack() as stack:
        marker = stack.enter_context(tempfile.NamedTemporaryFile()).name
        os.utime(marker, ns=(since_ns, since_ns))
        tests = [
            marker,
            "-cnewer",
            marker,
            "-print0",
            "-name",
            ".git",
            "-prune",
            "-o",
            "-name",
            ".git",
            "-prune",
        ]
        env = trusted_environment()
        outputs = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        searches = [
            stack.enter_context(
                subprocess.Popen(
                    ["find", *starts[share::count], *tests],
                    cwd=root,
                    env=env,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                )
            )
            for share, output in enumerate(outputs)
        ]
        paths = []
        for search, output in zip(searches, outputs, strict=True):
            search.wait()
            output.seek(0)
            found = os.fsdecode(output.read()).split("\0")[:-1]
            # The marker is searched last and always matches, which proves that the search ran to its end.
            if found[-1:] != [marker]:
                raise OSError("find did not finish")
            paths += found[:-1]
        return paths
