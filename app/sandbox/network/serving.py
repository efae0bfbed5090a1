"""The thread in which a program's gate runs."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from app.core.failures import Fault


@contextmanager
def serving(serve: Callable[[], Coroutine[Any, Any, None]]) -> Iterator[None]:
    """Run `serve` until the block is left. It and all its tasks are then cancelled, and waited for."""

    def run() -> None:
        loop.run_forever()
        while tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.wait(tasks))
        loop.run_until_complete(asyncio.sleep(0))  # a transport closes its socket one turn later

    loop = asyncio.new_event_loop()
    try:
        main = loop.create_task(serve())
        thread = threading.Thread(target=run, name="gate", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            main.get_coro().close()  # type: ignore[union-attr]
            raise Fault(f"The sandbox's network gate cannot start: {error}") from None
        try:
            yield
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
    finally:
        loop.close()  # unlike asyncio.run, it waits for no lookup that hangs
