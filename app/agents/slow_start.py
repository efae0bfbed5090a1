"""Preparation that cannot be interrupted, and that the next run wants anyway."""

from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from threading import Event, Thread

from app.agents.interface import INSTALL_CALL, RunObserver
from app.agents.report import INTERRUPTED
from app.core.failures import Stopped


def in_background[Result](prepare: Callable[[], Result], stop: Event) -> Result:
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


@contextmanager
def showing_install(names: Sequence[str], observer: RunObserver) -> Iterator[None]:
    """A download can take minutes, in which the agent would seem to hang."""
    if not names:
        yield
        return
    title = f"Autopilot is installing {' and '.join(names)} (first run only)"
    observer.tool_call(INSTALL_CALL, title, "other", "")
    try:
        yield
    except Exception as error:  # the run's own failure gives the cause
        observer.tool_result(
            INSTALL_CALL, True, INTERRUPTED if isinstance(error, Stopped) else "Not installed."
        )
        raise
    observer.tool_result(INSTALL_CALL, False, "Installed.")
