"""One part of the service, in this process. Each imports only what it needs, to start fast."""

import os
import resource
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from app.build import build_id
from app.core.failures import Fault, Unavailable
from app.home import Home
from app.loading import loading
from app.server.output import drop_unwritable_output
from app.settings import OPEN_SERVER, Settings

if TYPE_CHECKING:
    from app.store.database import Database
    from app.supervisor.service import Service

MOST_OPEN_FILES = 65536


def build_service(settings: Settings) -> Service:
    from app import wiring

    return wiring.build_service(settings)


def migrate(settings: Settings) -> None:
    from app.store.database import open_database
    from app.store.schema import migrate

    Home(settings.home).create()
    database = open_database(settings)
    _refuse_if_open(settings, database)
    migrate(database)


def web(
    settings: Settings, listener: socket.socket, build: Callable[[Settings], Service] = build_service
) -> None:
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            options = {
                "bind": f"fd://{listener.detach()}",
                "workers": settings.web_processes,
                "worker_class": "gevent",
                "worker_connections": 20_000,
                "graceful_timeout": 1,  # listeners never leave by themselves
                "keepalive": 75,
                "loglevel": "warning",
                "control_socket_disable": True,
            }
            for name, value in options.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            with loading():
                from app.web.application import create_app

                return create_app(build(settings))

    _prepare(settings, "web")
    build_id()  # of the code that starts now, whatever is installed later
    Server().run()


def worker(settings: Settings, build: Callable[[Settings], Service] = build_service) -> None:
    _prepare(settings, "worker")
    with loading():
        runner = _celery_worker(settings, build)
    runner.start()
    raise SystemExit(runner.exitcode)


def _celery_worker(settings: Settings, build: Callable[[Settings], Service]) -> Any:
    from app.core.tasks import queue_name
    from app.live.connection import refuse_old_redis
    from app.server.celery_app import make_celery
    from app.supervisor.maintenance.notifications import check_targets

    if sys.platform == "linux":
        # A thread that wakes no longer pre-empts the one that holds the interpreter's lock.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    sys.setswitchinterval(0.02)  # each of many threads that wait for that lock wakes this often
    warnings.filterwarnings("ignore", "You're running the worker with superuser")  # it is about pickle
    service = build(settings)
    check_targets(settings)
    refuse_old_redis(settings.effective_redis_url)
    with suppress(Unavailable):
        _refuse_if_open(settings, service.store.database)
    celery = make_celery(settings.effective_redis_url)
    celery.conf.include = ["tasks.steps", "tasks.lifecycle"]
    celery.service = service
    celery.set_default()
    return celery.Worker(
        hostname=f"worker-{service.heartbeats.worker_id[:6]}@{socket.gethostname()}",
        queues=[queue_name(pool) for pool in settings.pools],
        pool_cls="tasks.pool:Pool",  # threads: agents run under asyncio, which fails under gevent
        concurrency=settings.worker_threads,
        without_gossip=True,
        without_mingle=True,
        quiet=True,
    )


def flower(settings: Settings, listener: socket.socket) -> None:
    _prepare(settings, "flower")
    from app.server.flower import serve_flower

    serve_flower(settings, listener)


def _refuse_if_open(settings: Settings, database: Database) -> None:
    if settings.sandbox != "none" and database.is_open_to_neighbours():
        raise Fault(f"database_url: {OPEN_SERVER}")


def _prepare(settings: Settings, part: str) -> None:
    for unused in ("rich", "pygments"):  # libraries import these if they can, at 10 MB for each process
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    from app.logs import configure_logs

    drop_unwritable_output()
    configure_logs(settings, part)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
