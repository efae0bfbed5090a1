"""What a worker does beside its tasks, from its start to its stop."""

import threading
from typing import Any

from celery import current_app, signals

from app.supervisor.maintenance.timers import start_timers
from tasks.events import BatchedEvents


@signals.setup_logging.connect
def keep_our_logging(**_: Any) -> None:
    """Having a receiver stops Celery from setting up its own."""


@signals.worker_init.connect
def start(**_: Any) -> None:
    current_app.steps["consumer"].add(BatchedEvents)
    start_timers(current_app.service)


@signals.worker_shutting_down.connect
def hand_over_after_grace(sig: str, **_: Any) -> None:
    service = current_app.service
    timer = threading.Timer(
        service.settings.shutdown_grace_s if sig == "SIGTERM" else 0, service.heartbeats.hand_over
    )
    timer.daemon = True
    timer.start()
