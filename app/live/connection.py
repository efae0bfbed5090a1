"""The Redis client, its scripts and its channels."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import redis

from app.core.failures import Unavailable

CONNECTIONS = 32
RECONNECT_S = 0.1
_OUTAGES = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.OutOfMemoryError,
    OSError,
)


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except _OUTAGES as error:
        raise Unavailable(f"Redis is unavailable: {error}") from error
    except redis.ResponseError as error:
        if not any(code in str(error) for code in ("MISCONF", "BUSY", "OOM", "READONLY")):
            raise
        raise Unavailable(f"Redis refuses to write: {error}") from error


class Connection:
    def __init__(self, url: str) -> None:
        # from_url makes a client that never repeats a command behind the caller's back.
        pool = redis.BlockingConnectionPool.from_url(
            url, max_connections=CONNECTIONS, socket_connect_timeout=2
        )
        self.client = redis.Redis(connection_pool=pool)
        # Subscriptions and blocking reads get their own pool, so they cannot starve the commits.
        self.patient_client = redis.Redis.from_url(url, socket_connect_timeout=2, health_check_interval=15)
        # Channels are shared by all of a server's databases.
        self.channel_prefix = f"autopilot:{pool.connection_kwargs.get('db', 0)}:"
        sources = {each.name: each for each in files("app.live").iterdir() if each.name.endswith(".lua")}
        common = f"local CHANNEL = '{self.channel_prefix}'\n{sources.pop('common.lua').read_text()}"
        self._scripts = {
            name.removesuffix(".lua"): self.client.register_script(common + source.read_text())
            for name, source in sources.items()
        }

    def run(self, script: str, *arguments: str | bytes | float) -> Any:
        with outages():
            return self._scripts[script](args=arguments)

    def probe(self) -> None:
        with outages():
            self.client.ping()

    def count_workers(self) -> int:
        """Each worker subscribes to a channel named by its hexadecimal id."""
        with outages():
            return len(self.client.pubsub_channels(self.channel_prefix + "[0-9a-f]" * 16))

    def queue_length(self, queue: str) -> int:
        with outages():
            return self.client.llen(queue)

    def follow(self, channel: str, deliver: Callable[[str], None], subscribed: Callable[[], None]) -> None:
        """Deliver a channel's messages from a thread. `subscribed` is called after every (re)connection."""

        def listen() -> None:
            while True:
                with suppress(Unavailable), outages(), self.patient_client.pubsub() as subscription:
                    subscription.subscribe(self.channel_prefix + channel)
                    while True:
                        match subscription.get_message(timeout=15):
                            case {"type": "message", "data": bytes(data)}:
                                deliver(data.decode())
                            case {"type": "subscribe"}:
                                subscribed()
                time.sleep(RECONNECT_S)

        threading.Thread(target=listen, name=f"follow-{channel}", daemon=True).start()
