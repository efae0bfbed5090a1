"""Lets one process tree at a time write in a workspace.

A tree holds file locks and listens on a bell: a named pipe that ends it when written to. A pipe has a
reader only on the tree's own host and only while the tree lives, so no stranger is ever killed.
"""

import fcntl
import hashlib
import itertools
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from app.core.failures import Stopped
from app.disk import disk_errors

_TICK_S = 0.02
# A worker that has just thawed is told to stop within this many ticks, before it harms its successor.
_GRACE_TICKS = 50


class WorkspaceLock:
    """`state` is the session's own folder. `shared` is one that other sessions may work in too."""

    def __init__(self, state: Path, locks: Path, shared: Path | None, born: int) -> None:
        self._state, self._locks, self._shared = state, locks, shared
        self._born = born  # the step's ticket: of two, the higher is the successor
        self._bells = state / "bells"

    @disk_errors("lock the workspace")
    def clear_session(self, stop: Event) -> None:
        """Return once no tree of this session is left."""
        with self._taken(self._session_lock(), stop):
            pass

    @disk_errors("lock the workspace")
    def clear_folder(self, stop: Event) -> None:
        """Return once no tree of any session is in this folder, or one around or inside it."""
        with self.locks(stop):
            pass

    @contextmanager
    def locks(self, stop: Event) -> Iterator[list[int]]:
        with self._taken(self._session_lock() | self._folder_locks(), stop) as descriptors:
            yield descriptors

    @contextmanager
    def bell(self) -> Iterator[int]:
        """The listening end of a new bell, to be handed to a tree."""
        self._bells.mkdir(parents=True, exist_ok=True)
        path = self._bells / f"{self._born}-{secrets.token_hex(4)}"
        os.mkfifo(path, 0o600)
        descriptor = os.open(path, os.O_RDWR)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def forget_bells(self) -> None:
        for path in self._bells.glob(f"{self._born}-*"):
            try:
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
            except OSError:
                path.unlink(missing_ok=True)

    def forget_locks(self) -> None:
        """Delete those of the folder's lock files that nobody holds."""
        for path in self._folder_locks():
            with suppress(OSError), _locked(path, fcntl.LOCK_EX):
                path.unlink()

    def _session_lock(self) -> dict[Path, int]:
        return {self._state / "tree.lock": fcntl.LOCK_EX}

    def _folder_locks(self) -> dict[Path, int]:
        if self._shared is None:
            return {}
        work, locks = self._shared.resolve(), self._locks
        modes = dict.fromkeys(work.parents, fcntl.LOCK_SH) | {work: fcntl.LOCK_EX}
        return {locks / hashlib.sha256(bytes(path)).hexdigest()[:32]: mode for path, mode in modes.items()}

    @contextmanager
    def _taken(self, wanted: dict[Path, int], stop: Event) -> Iterator[list[int]]:
        for tick in itertools.count():
            if stop.is_set():
                raise Stopped
            with ExitStack() as held:
                try:
                    descriptors = [held.enter_context(_locked(*each)) for each in wanted.items()]
                except BlockingIOError:
                    pass
                else:
                    yield descriptors
                    return
            if tick >= _GRACE_TICKS:
                self._ring()
            stop.wait(_TICK_S)

    def _ring(self) -> None:
        for path in self._bells.glob("*-*"):
            with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as bell:
                if int(path.name.partition("-")[0]) > self._born:
                    raise Stopped("Another worker has taken this session over.")
                bell.write(b"!")


@contextmanager
def _locked(path: Path, mode: int) -> Iterator[int]:
    """Raises BlockingIOError if it is taken."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
            if _is_still_at(path, file.fileno()):
                yield file.fileno()
                return


def _is_still_at(path: Path, descriptor: int) -> bool:
    """A lock on a file that was deleted meanwhile would keep nobody out."""
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False
