"""The Celery application of the workers and Flower. Tasks are sent by `app/live/broker.lua`."""

import os
import ssl
from urllib.parse import quote

from celery import Celery
from redis.connection import parse_url


def make_celery(redis_url: str) -> Celery:
    for name in [each for each in os.environ if each.startswith("CELERY_")]:
        del os.environ[name]  # they are for the user's own Celery, and would outrank these settings
    celery = Celery("autopilot")
    # Delivery is at most once, and the leases and the rescuer make work durable. Late acknowledgement
    # would copy any task that outlives the visibility timeout, and kill workers when Redis restarts.
    celery.conf.update(
        **_broker(redis_url),
        broker_transport_options={
            "ack_emulation": False,
            "socket_timeout": 10,
            "socket_connect_timeout": 2,
            "priority_steps": [0],
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_acks_late=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return celery


def _broker(redis_url: str) -> dict[str, object]:
    """kombu reads a URL otherwise than redis-py does, and would not check a server's certificate."""
    given = parse_url(redis_url)  # type: ignore[no-untyped-call]
    user, password, database = (
        quote(str(given.get(name, "")), safe="") for name in ("username", "password", "db")
    )
    login = f"{user}:{password}@" if password else ""
    if "path" in given:
        return {"broker_url": f"redis+socket://{login}{given['path']}?virtual_host={database or 0}"}
    host = given.get("host", "localhost")
    address = f"{f'[{host}]' if ':' in host else host}:{given.get('port', 6379)}"
    tls = {name: value for name, value in given.items() if name.startswith("ssl_")}
    return {
        "broker_url": f"redis://{login}{address}/{database or 0}",
        "broker_use_ssl": redis_url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED, **tls},
    }
