"""The pools that workers serve. The record knows only those that still have a session."""

import time
from collections.abc import Iterable

from app.live.connection import Connection, outages

ANNOUNCE_S = 60
_KEY = "autopilot:pools"


def announce_pools(redis: Connection, pools: Iterable[str]) -> None:
    with outages():
        redis.client.zadd(_KEY, dict.fromkeys(pools, time.time()))


def announced_pools(redis: Connection) -> set[str]:
    with outages():
        found = redis.client.zrangebyscore(_KEY, time.time() - 5 * ANNOUNCE_S, "+inf")
    return {name.decode() for name in found}  # type: ignore[union-attr]
