"""A session's frames, each exactly once, through restarts of the service."""

import json
import time
from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from enum import Enum, auto

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from app.cli.client.address import is_loopback
from app.cli.client.api import Api, Json, ServiceDown
from app.core.failures import Fault

TICK_S = 0.2
PATIENCE_S = 600
REFUSALS = {401: "The service no longer takes this token.", 404: "The session was deleted."}


class Silence(Enum):
    QUIET = auto()
    DISCONNECTED = auto()


class Stream:
    def __init__(self, api: Api, session_id: str, after: int) -> None:
        self._api, self._path, self._after = api, f"/sessions/{session_id}", after

    def live(self) -> Generator[Json | Silence]:
        """Never blocks for long: where there is no frame, it says why."""
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < PATIENCE_S:
            try:
                for event in self._listen():
                    yield event
                    heard_at = time.monotonic()
            except InvalidStatus as refusal:
                if (status := refusal.response.status_code) < 500:
                    cause = f"The websocket was refused with HTTP {status}. The work goes on."
                    raise Fault(REFUSALS.get(status, cause)) from None
            except OSError, WebSocketException, ServiceDown:
                pass
            yield Silence.DISCONNECTED
            time.sleep(TICK_S)
        raise Fault(f"The service has been away for {PATIENCE_S} s. The work goes on when it is back.")

    def rest(self) -> Iterator[Json]:
        """What has happened and was not heard yet."""
        for frame in self._api.items(f"{self._path}/frames", after=self._after):
            self._after = frame["seq"]
            yield frame

    def _listen(self) -> Iterator[Json | Silence]:
        url = self._api.url()
        with connect(
            f"ws{url.removeprefix('http')}/v1{self._path}/ws?after={self._after}",
            additional_headers={"Authorization": f"Bearer {self._api.token()}"},
            proxy=None if is_loopback(url) else True,
            max_size=None,
            close_timeout=0,
        ) as socket:
            while True:
                event: Json | Silence = Silence.QUIET
                with suppress(TimeoutError):
                    event = frame = json.loads(socket.recv(TICK_S))
                    self._after = frame["seq"]
                yield event


def position(api: Api, session_id: str, before: str | None = None) -> int:
    """The number of the session's last frame, or of its last one before a time. Found by halving."""
    # A frame's time is rounded.
    moment = datetime.fromisoformat(before) - timedelta(milliseconds=1) if before else None

    def is_far_enough(after: int) -> bool:
        frame = api.first(f"/sessions/{session_id}/frames", after=after)
        return frame is None or (moment is not None and datetime.fromisoformat(frame["at"]) >= moment)

    bound = 64
    while not is_far_enough(bound):
        bound *= 16
    return bisect_left(range(bound), True, key=is_far_enough)
