"""A login that an agent shares with the user's own use of it, and with other sessions.

Providers take back a refresh token once it is used, so a new one must reach everyone at once. The agent
works on a copy, and only new tokens are taken from it: it cannot log the user out, or add an entry.
"""

import json
import os
import stat
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

SHARE_EVERY_S = 0.1
LARGEST = 1024 * 1024


@dataclass(frozen=True, slots=True)
class Login:
    name: str  # of a JSON file
    tokens: Collection[str]  # the fields that a refresh changes, at any depth

    def share(self, original: Path, home: Path) -> None:
        """Bring the older of the two files up to date. One that is half written waits for the next call."""
        users, copy = (original / self.name).resolve(), home / self.name
        with suppress(OSError, ValueError, RecursionError):
            content, saved_ns = _read(users)
            try:
                copied, copied_ns = _read(copy)
            except OSError:
                copied, copied_ns = b"", 0
            if saved_ns > copied_ns:
                _replace(copy, content, saved_ns)
            elif copied != content:
                saved = json.loads(content)
                if (refreshed := self._refreshed(saved, json.loads(copied))) != saved:
                    _replace(users, json.dumps(refreshed, indent=2).encode(), copied_ns)

    def _refreshed(self, old: object, new: object, name: str = "") -> object:
        if isinstance(old, dict) and isinstance(new, dict):
            return {key: self._refreshed(value, new.get(key), key) for key, value in old.items()}
        return new if name in self.tokens and new and isinstance(new, str | int | float) else old


@contextmanager
def shared(logins: Sequence[Login], original: Path, home: Path) -> Iterator[None]:
    ended = Event()

    def share() -> None:
        for login in logins:
            login.share(original, home)

    def keep_sharing() -> None:
        while not ended.wait(SHARE_EVERY_S):
            share()

    share()
    thread = Thread(target=keep_sharing, name="login", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        share()


def _read(path: Path) -> tuple[bytes, int]:
    """With the time of its last change. The agent may have put a link or a pipe in its place."""
    with open(
        path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    ) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is not a file")
        return file.read(LARGEST), status.st_mtime_ns


def _replace(path: Path, content: bytes, changed_ns: int) -> None:
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=f".{path.name}.", delete_on_close=False
    ) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft)
        os.utime(draft.fileno(), ns=(changed_ns, changed_ns))
        os.replace(draft.name, path)
