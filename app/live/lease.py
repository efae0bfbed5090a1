"""The right to write one session's live state, fenced by a random token."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Literal

from app.core.failures import Unavailable
from app.core.frames import Delta, Frame
from app.core.tasks import name_of
from app.failpoints import failpoint
from app.live.connection import RECONNECT_S, Connection
from app.live.stream import encode

MAX_ATTEMPTS = 3
BUFFER_FRAMES = 500
DELTA_CHARS = 8000

Answer = Literal["ok", "cancelled", "superseded"]


class LeaseLost(Exception):
    """The session is no longer this task's to write."""


class Lease:
    def __init__(
        self,
        redis: Connection,
        session_id: str,
        token: str,
        task: str,
        reserve: Callable[[int], int],
        on_frames: Callable[[Lease], None],
    ) -> None:
        self._redis = redis
        self._reserve = reserve  # gives a ceiling, stored in SQL, of at least this frame number
        self._on_frames = on_frames
        self._writing = threading.RLock()
        self._buffering = threading.Lock()
        self._buffer: list[Frame] = []
        self._unsaved: tuple[Callable[[], bytes], str] | None = None
        self._serial = 0
        self.session_id, self.token, self.task = session_id, token, task
        self.stop = threading.Event()
        self.held = False
        self.handing_over = False
        self.turn_id: str | None = None
        self.turn_number: int | None = None
        self.state = b""
        self.crashes = self.lost_turn = self.cancelled_through = self.plan_generation = 0

    def claim(self, needs_folder: bool = True) -> str:
        answer, *found = self._redis.run(
            "claim", self.session_id, self.token, self.task, int(needs_folder), MAX_ATTEMPTS - 1
        )
        if found:
            self.state, self.crashes, self.lost_turn, cancelled_through, self.plan_generation = found
            self.note_cancel(cancelled_through)
            self.held = True
        failpoint(f"claim for {name_of(self.task)}")
        return str(answer.decode())

    def serve_turn(self, turn_id: str, number: int) -> None:
        self.turn_id, self.turn_number = turn_id, number
        self.note_cancel(0)

    @property
    def cancelled(self) -> bool:
        return self.turn_number is not None and self.cancelled_through >= self.turn_number

    def note_cancel(self, cancelled_through: int) -> None:
        with self._buffering:
            self.cancelled_through = max(self.cancelled_through, cancelled_through)
        if self.cancelled:
            self.stop.set()

    def lose(self) -> None:
        self.held = False
        self.stop.set()

    def emit(self, frame: Frame) -> None:
        """Buffer a frame. It goes out within milliseconds, or with the next commit."""
        with self._buffering:
            joined = _joined(self._buffer[-1], frame) if self._buffer else None
            self._buffer[len(self._buffer) - bool(joined) :] = [joined or frame]
            waiting = len(self._buffer)
        if waiting == 1:
            self._on_frames(self)
        while len(self._buffer) >= BUFFER_FRAMES and not self.stop.wait(0.005):
            pass  # a fast agent is slowed to Redis's pace, but can still be stopped

    def save_soon(self, state: Callable[[], bytes], step: str) -> None:
        """Like a frame, without waiting for Redis. It is never encoded if a commit comes first."""
        with self._buffering:
            self._unsaved = (state, step)
        self._on_frames(self)

    def flush(self) -> None:
        with self._writing:
            try:
                if self._buffer or self._unsaved:
                    self.commit("flush")
            except LeaseLost:
                self._buffer.clear()

    def commit(
        self,
        purpose: str,
        state: bytes = b"",
        step: str = "",
        frames: Sequence[Frame] = (),
        *,
        unless_cancelled: bool = False,
        plan_generation: int | None = None,
        progressed: bool = False,
        release_until: float | None = None,
    ) -> Answer:
        """Write the state, the buffered frames and `frames`, or else nothing. Waits for Redis to be up.

        With `release_until`, give up the lease: the next task is sent then, or at once for 0.
        `purpose` names the failpoint.
        """
        with self._writing:
            if not self.held:
                raise LeaseLost
            with self._buffering:
                buffered, self._buffer = self._buffer, []
                if self._unsaved and not state:
                    state, step = self._unsaved[0](), self._unsaved[1]
                self._unsaved = None
            lines = [encode(frame, self.session_id, self.turn_id) for frame in (*buffered, *frames)]
            self._serial += 1
            guards = ((unless_cancelled and self.turn_number) or "", plan_generation or "")
            head = (self.session_id, self.token, self._serial, *guards, state, step, int(progressed))
            due = "" if release_until is None else release_until

            def write() -> str:
                answer, *needed = self._redis.run("commit", *head, 0, due, *lines)
                while answer == b"full":
                    answer, *needed = self._redis.run("commit", *head, self._reserve(*needed), due, *lines)
                return str(answer.decode())

            answer = self.persist(write)
            failpoint(f"commit of {purpose}")
            if answer == "lost":
                self.lose()
                raise LeaseLost
            if answer != "ok":
                with self._buffering:
                    self._buffer[:0] = buffered
                return "cancelled" if answer == "cancelled" else "superseded"
            if release_until is not None:
                self.held = False
            return "ok"

    def release(self, until: float = 0) -> None:
        """Leave no turn's state behind. The next task is due at once, or at `until`."""
        self.commit("release", b"none", progressed=True, release_until=until)

    def persist[Result](self, action: Callable[[], Result]) -> Result:
        """Repeat an action until Redis or the database is back."""
        while True:
            try:
                return action()
            except Unavailable:
                if self.handing_over or not self.held:
                    raise LeaseLost from None
                time.sleep(RECONNECT_S)


def _joined(last: Frame, frame: Frame) -> Frame | None:
    if isinstance(last, Delta) and type(frame) is type(last) and len(last.text) < DELTA_CHARS:
        return type(last)(last.text + frame.text)
    return None
