"""One Redis subscription for the whole process, fanned out to its listeners."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from app.live.connection import Connection
from app.live.stream import is_overview

ALL_SESSIONS = "*"
INBOX_FRAMES = 2000


class Inbox:
    """Never blocks the hub. If it overflows or Redis was away, it says so, and its owner catches up."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._ready = threading.Event()
        self._missed = False

    def put(self, lines: list[str]) -> None:
        if self._lines and len(self._lines) + len(lines) > INBOX_FRAMES:
            self.miss()
        else:
            self._lines += lines
            self._ready.set()

    def miss(self) -> None:
        self._lines, self._missed = [], True
        self._ready.set()

    def take(self, timeout_s: float) -> list[str] | None:
        """The frames that have come, or None if some were missed."""
        self._ready.wait(timeout_s)
        self._ready.clear()
        lines, missed = self._lines, self._missed
        self._lines, self._missed = [], False
        return None if missed else lines


class Hub:
    """Needs no locks: it runs on gevent, and nothing here yields."""

    def __init__(self, redis: Connection) -> None:
        self._inboxes: defaultdict[str, set[Inbox]] = defaultdict(set)
        self.connected = False
        redis.follow("frames", self._deliver, self._resubscribed)

    @property
    def listeners(self) -> int:
        return sum(map(len, self._inboxes.values()))

    @contextmanager
    def listen(self, session_id: str) -> Iterator[Inbox]:
        inbox = Inbox()
        self._inboxes[session_id].add(inbox)
        try:
            yield inbox
        finally:
            self._inboxes[session_id].remove(inbox)
            if not self._inboxes[session_id]:
                del self._inboxes[session_id]

    def _deliver(self, message: str) -> None:
        session_id, *lines = message.split("\n")
        for inbox in self._inboxes.get(session_id, ()):
            if lines:
                inbox.put(lines)
            else:
                inbox.miss()  # the session was deleted
        watchers = self._inboxes.get(ALL_SESSIONS, ())
        if watchers and (overview := list(filter(is_overview, lines))):
            for inbox in watchers:
                inbox.put(overview)

    def _resubscribed(self) -> None:
        self.connected = True
        for inboxes in self._inboxes.values():
            for inbox in inboxes:
                inbox.miss()
