"""Ctrl-C, at a moment of our choosing."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def deferred_interrupt() -> Iterator[Event]:
    """A first Ctrl-C only sets the event, so that it cuts no request in half. A second one interrupts."""
    pressed, before = Event(), signal.getsignal(signal.SIGINT)

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, before)

    if before != signal.SIG_IGN:
        signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)
