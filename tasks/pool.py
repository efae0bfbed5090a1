"""Celery's thread pool, with one change: a freed thread gets its next task at once."""

from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker.state import reserved_requests


class Pool(TaskPool):  # type: ignore[misc]
    _full = False

    def register_with_event_loop(self, loop: Any) -> None:
        self._loop = loop

    def on_apply(self, *arguments: Any, **options: Any) -> Any:
        self._full = len(reserved_requests) >= self.limit
        result = super().on_apply(*arguments, **options)
        result.f.add_done_callback(self._wake_consumer)
        return result

    def _wake_consumer(self, _: object) -> None:
        """While the pool is full the consumer asks for no task, and would sleep until its next timer."""
        if self._full:
            self._loop.call_soon(lambda: None)
