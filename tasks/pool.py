"""Celery's thread pool, with one change: a freed thread gets its next task at once."""

from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker.state import reserved_requests


class Pool(TaskPool):  # type: ignore[misc]
    def register_with_event_loop(self, loop: Any) -> None:
        self._loop = loop

    def on_apply(self, *arguments: Any, **options: Any) -> Any:
        result = super().on_apply(*arguments, **options)
        result.f.add_done_callback(self._wake_consumer)
        return result

    def _wake_consumer(self, _: object) -> None:
        """While the pool is full the consumer asks for no task, and would sleep until its next timer."""
        if len(reserved_requests) >= self.limit // 2:
            self._loop.call_soon(lambda: None)
