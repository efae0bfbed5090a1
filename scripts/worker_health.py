"""A worker container's health check: its sandbox starts, and a worker on this host serves its pools."""

import socket
import sys

from app.core.tasks import queue_name
from app.sandbox.backends import sandbox_problem
from app.server.celery_app import make_celery
from app.settings import Settings, load_settings

PATIENCE_S = 3


class Served(Exception):
    """Celery has no other way to stop collecting replies early."""


def worker_problem(settings: Settings) -> str | None:
    wanted = {queue_name(pool) for pool in settings.pools}

    def read(reply: dict[str, list[dict[str, str]]]) -> None:
        if any(wanted <= {queue["name"] for queue in queues} for queues in reply.values()):
            raise Served

    control = make_celery(settings.effective_redis_url).control
    this_host = {"pattern": f"*@{socket.gethostname()}", "matcher": "glob"}
    try:
        control.inspect(timeout=PATIENCE_S, callback=read, **this_host).active_queues()
    except Served:
        return None
    return f"No worker on this host answers for {', '.join(settings.pools)}."


if __name__ == "__main__":
    given = load_settings()
    sys.exit(sandbox_problem(given) or worker_problem(given))
