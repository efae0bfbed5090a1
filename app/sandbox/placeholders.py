"""Keeps a path from being created: a mount needs something to cover, so a harmless stand-in is made.

Removing a stand-in would lift the mounts of other sandboxes, so each of them holds a shared lock on it
and the last one out removes it. Its date marks it, so one that the user has edited stays.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MARK_NS = 946_684_802 * 10**9
# opencode does not start unless it finds this file or can make it.
_CONTENTS = {
    ".opencode": {".gitignore": "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"}
}


@contextmanager
def held_in_place(path: Path) -> Iterator[int]:
    """See that `path` exists, and yield a descriptor that keeps it there."""
    while True:
        _create(path)
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            if os.fstat(descriptor).st_nlink:
                break
            os.close(descriptor)
    try:
        yield descriptor
    finally:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if path.lstat().st_mtime_ns == _MARK_NS:
                for name in _CONTENTS.get(path.name, ()):
                    (path / name).unlink()
                (os.rmdir if path.is_dir() else os.unlink)(path)
        os.close(descriptor)


def remove_if_left_over(path: Path) -> None:
    """A worker that was killed could not remove its stand-in."""
    with suppress(OSError):
        if not path.is_symlink() and path.stat().st_mtime_ns == _MARK_NS:
            with held_in_place(path):
                pass


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        if path.suffix:
            with path.open("x") as file:
                file.write("{}\n" if path.suffix in (".json", ".jsonc") else "")
        else:
            path.mkdir()
            for name, text in _CONTENTS.get(path.name, {}).items():
                (path / name).write_text(text)
        os.utime(path, ns=(_MARK_NS, _MARK_NS))
