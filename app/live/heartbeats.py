"""Looks after all of one worker's leases: their signs of life, their cancels and their buffered frames."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

import structlog

from app.core.tasks import ADVANCE_GOAL, name_of
from app.live.connection import Connection
from app.live.lease import Lease
from app.threads import repeat_in_thread

BEAT_S = 0.5
FLUSH_DELAY_S = 0.015

log = structlog.get_logger()


class Heartbeats:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._leases: dict[str, Lease] = {}
        self._unflushed: SimpleQueue[tuple[float, Lease]] = SimpleQueue()
        self._handing_over = False
        self._heard_at = time.monotonic()
        self.worker_id = secrets.token_hex(8)

    def start(self) -> None:
        # The subscription doubles as proof that this process is alive.
        self._redis.follow(self.worker_id, self._on_change, subscribed=lambda: None)
        repeat_in_thread("flusher", self._flush_next, 0)
        repeat_in_thread("beats", self.beat, BEAT_S)

    @contextmanager
    def keep(self, session_id: str, task: str, reserve: Callable[[int], int]) -> Iterator[Lease]:
        """A lease that is yet to be claimed. If it is left held, it lapses and the rescuer takes over."""
        token = f"{self.worker_id}-{secrets.token_hex(8)}"
        lease = self._leases[token] = Lease(self._redis, session_id, token, task, reserve, self._flush_soon)
        if self._handing_over:
            self.hand_over()
        try:
            yield lease
        finally:
            lease.held = False
            del self._leases[token]

    def holds(self, token: str) -> bool:
        return token in self._leases

    def out_of_touch(self) -> list[Lease]:
        """The held leases, if Redis has stopped answering."""
        silent = time.monotonic() - self._heard_at > BEAT_S * 2
        return [lease for lease in list(self._leases.values()) if lease.held] if silent else []

    def hand_over(self) -> None:
        """Stop every step, for another worker to go on with."""
        self._handing_over = True
        for lease in list(self._leases.values()):
            lease.handing_over = True
            lease.stop.set()

    def beat(self) -> None:
        if held := [lease for lease in list(self._leases.values()) if lease.held]:
            pairs = [part for lease in held for part in (lease.session_id, lease.token)]
            for lease, cancelled_through in zip(held, self._redis.run("beat", *pairs), strict=True):
                if cancelled_through < 0:
                    lease.lose()
                else:
                    lease.note_cancel(cancelled_through)
        self._heard_at = time.monotonic()

    def _on_change(self, message: str) -> None:
        token, cancelled_through = message.split()
        if lease := self._leases.get(token):
            lease.note_cancel(int(cancelled_through))
            if name_of(lease.task) == ADVANCE_GOAL:
                lease.stop.set()  # whatever the user did has made the judgement stale

    def _flush_soon(self, lease: Lease) -> None:
        self._unflushed.put((time.monotonic() + FLUSH_DELAY_S, lease))

    def _flush_next(self) -> None:
        due, lease = self._unflushed.get()
        if (early := due - time.monotonic()) > 0:
            time.sleep(max(early, FLUSH_DELAY_S / 2))  # under load, one wake-up serves many
        try:
            lease.flush()
        except Exception:
            lease.lose()
            log.exception("flush_failed", session_id=lease.session_id)
