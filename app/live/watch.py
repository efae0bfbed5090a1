"""Watching other workers' leases, and telling when one has lapsed."""

import json
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from app.live.connection import Connection, outages

BATCH = 500
# Longer than this between two looks, and it may have been this machine that stood still.
LONGEST_BLINK_S = 2.5
DEAD_WORKER_S = 0.4


class Standing(NamedTuple):
    version: int
    seq: int
    idle: bool
    lease: str
    beat: str
    sent_task: str


def survey(redis: Connection, session_ids: Sequence[str]) -> list[Standing]:
    """Also sends the tasks that are overdue."""
    standings = []
    for start in range(0, len(session_ids), BATCH):
        batch = session_ids[start : start + BATCH]
        standings += [Standing(*each) for each in json.loads(redis.run("survey", *batch))]
    return standings


class LeaseWatch:
    """A lease must be seen to stand still. With no expiry time, no sleep or Redis restart ends it."""

    def __init__(self, redis: Connection, lease_s: float, is_ours: Callable[[str], bool]) -> None:
        self._redis, self._lease_s, self._is_ours = redis, lease_s, is_ours
        self._still_since: dict[tuple[str, str, str], float] = {}
        self._last_look = 0.0

    def forget(self) -> None:
        self._still_since = {}

    def revoke_lapsed(self, standings: dict[str, Standing]) -> list[str]:
        """Returns the sessions that lost their lease. Their tasks are sent again."""
        now = time.monotonic()
        if now - self._last_look > LONGEST_BLINK_S:
            self.forget()
        self._last_look = now
        seen = [(name, each.lease, each.beat) for name, each in standings.items() if each.lease]
        self._still_since = {
            each: self._still_since.get(each, now) for each in seen if not self._is_ours(each[1])
        }
        still = {
            each: now - since for each, since in self._still_since.items() if now - since > DEAD_WORKER_S
        }
        gone = self._gone({_worker_of(token) for _, token, _ in still})
        lapsed = [
            each for each, seconds in still.items() if seconds > self._lease_s or _worker_of(each[1]) in gone
        ]
        return [each[0] for each in lapsed if self._redis.run("revoke", *each)]

    def _gone(self, workers: set[str]) -> set[str]:
        """Workers whose connection has closed, though Redis has been up long enough for them to return."""
        if not workers:
            return set()
        with outages():
            counts = self._redis.client.pubsub_numsub(
                *(self._redis.channel_prefix + each for each in workers)
            )
            gone = {worker for worker, (_, count) in zip(workers, counts, strict=True) if not count}
            settled = gone and self._redis.client.info("server")["uptime_in_seconds"] > self._lease_s / 2
        return gone if settled else set()


def _worker_of(token: str) -> str:
    return token.partition("-")[0]
