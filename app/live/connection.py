"""The Redis client, its scripts and its channels."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import hiredis
import redis
import structlog
from redis.exceptions import NoScriptError

from app.core.failures import Fault, Unavailable
from app.core.tasks import PREFIX, RUN_TURN, queue_name
from app.settings import OLDEST_REDIS
from app.threads import repeat_in_thread

SCRIPT_CONNECTIONS = 32
MOST_CONNECTIONS = 1000
RECONNECT_S = 0.1
_OUTAGES = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.OutOfMemoryError,
    OSError,
)

log = structlog.get_logger()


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


def refuse_old_redis(url: str) -> None:
    """Raises Fault if the server is too old for the scripts. One that is down is not judged."""
    # Servers before version 6 speak only protocol 2.
    with (
        suppress(*_OUTAGES, redis.ResponseError),
        redis.Redis.from_url(url, socket_connect_timeout=2, protocol=2) as client,
    ):
        version = str(client.info("server")["redis_version"])
        if int(version.partition(".")[0]) < OLDEST_REDIS:
            raise Fault(
                f"redis_url: the server is Redis {version}, and Autopilot needs Redis {OLDEST_REDIS} "
                "or later, or Valkey. Upgrade it, or leave redis_url out to use the embedded one."
            )


class Connection:
    def __init__(self, url: str) -> None:
        # from_url makes a client that never repeats a command behind the caller's back.
        self.client = redis.Redis.from_url(url, socket_connect_timeout=2, max_connections=MOST_CONNECTIONS)
        self._subscriber = redis.Redis.from_url(
            url, socket_connect_timeout=2, socket_timeout=None, protocol=2
        )
        self._idle: list[Any] = []
        self._slots = threading.Semaphore(SCRIPT_CONNECTIONS)
        # Channels are shared by all of a server's databases.
        self.channel_prefix = f"autopilot:{self.client.get_connection_kwargs().get('db', 0)}:"
        sources = {each.name: each for each in files("app.live").iterdir() if each.name.endswith(".lua")}
        common = f"local CHANNEL, PREFIX, RUN_TURN = '{self.channel_prefix}', '{PREFIX}', '{RUN_TURN}'\n"
        common += "".join(sources.pop(name).read_text() for name in ("common.lua", "broker.lua"))
        self._scripts = {
            name.removesuffix(".lua"): self.client.register_script(common + source.read_text())
            for name, source in sources.items()
        }

    def run(self, name: str, *arguments: str | bytes | float) -> Any:
        """Scripts are the hot path, and the client's checks and hooks would double their cost."""
        script = self._scripts[name]
        command: Any = ("EVALSHA", script.sha, 0, *arguments)
        with self._slots, outages():
            try:
                link = self._idle.pop()
            except IndexError:
                link = self.client.connection_pool.get_connection()
            try:
                link.send_packed_command([hiredis.pack_command(command)])
                return link.read_response()
            except redis.ConnectionError, NoScriptError:
                # Redis has restarted. Every script is safe to repeat.
                return script(args=arguments)
            finally:
                self._idle.append(link)

    def probe(self) -> None:
        with outages():
            self.client.ping()

    def count_workers(self) -> int:
        """Each worker subscribes to a channel named by its hexadecimal id."""
        with outages():
            return len(self.client.pubsub_channels(self.channel_prefix + "[0-9a-f]" * 16))

    def count_outcomes(self) -> dict[str, int]:
        with outages():
            return {
                os.fsdecode(name): int(count)
                for name, count in self.client.hgetall("autopilot:outcomes").items()
            }

    def queue_length(self, pool: str) -> int:
        with outages():
            return self.client.llen(queue_name(pool))

    def follow(self, channel: str, deliver: Callable[[str], None], subscribed: Callable[[], None]) -> None:
        """Deliver a channel's messages from a thread.

        `subscribed` is called whenever some may have been missed: after each (re)connection, and after
        a delivery that failed.
        """

        def listen() -> None:
            with outages(), self._subscriber.pubsub() as subscription:
                subscription.subscribe(self.channel_prefix + channel)
                for message in subscription.listen():  # type: ignore[no-untyped-call]
                    if message["type"] != "message" or not delivered(message["data"]):
                        subscribed()

        def delivered(message: bytes) -> bool:
            try:
                deliver(message.decode())
            except Exception:  # the subscription stays, since it is a worker's proof of life
                log.exception("delivery_failed", channel=channel)
                return False
            return True

        repeat_in_thread(f"follow-{channel}", listen, RECONNECT_S)
