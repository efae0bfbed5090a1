"""Task events reach Flower in batches. One message for each would cost more than the tasks themselves."""

from typing import Any

from celery import bootsteps

FLUSH_S = 0.5
MOST_EVENTS = 1000


class BatchedEvents(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.consumer.events:Events",)
    timer: Any = None

    def start(self, consumer: Any) -> None:
        dispatcher = consumer.event_dispatcher
        dispatcher.on_send_buffered, dispatcher.buffer_limit = None, MOST_EVENTS
        self.timer = consumer.timer.call_repeatedly(FLUSH_S, dispatcher.flush)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()
            consumer.event_dispatcher.flush()
            self.timer = None

    shutdown = stop
