"""Large imports, without the garbage collector: it would free nothing, and take a quarter of their time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For what a process does once. Later collections skip all that is alive at the end."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
