"""Preparation that cannot be interrupted, and that the next run wants anyway."""

from collections.abc import Callable
from concurrent import futures
from threading import Event, Thread
from typing import TypeVar

from app.core.failures import Stopped

Result = TypeVar("Result")


def in_background(prepare: Callable[[], Result], stop: Event) -> Result:
    """Raises Stopped as soon as `stop` is set, and lets the work finish alone."""
    outcome: futures.Future[Result] = futures.Future()

    def work() -> None:
        try:
            outcome.set_result(prepare())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, name="prepare-agent", daemon=True).start()
    while not futures.wait([outcome], 0.05).done:
        if stop.is_set():
            raise Stopped
    return outcome.result()
