"""A question to a worker and its answer, for the jobs that need a session's disk."""

import time

from app.core.failures import Unavailable
from app.core.tasks import prune_task, workspace_job_task
from app.live.connection import Connection, outages

PICK_UP_S = 10
ANSWER_S = 300


def post(redis: Connection, session_id: str, pool: str, job_id: str, job: str) -> None:
    redis.run("job", session_id, pool, workspace_job_task(job_id, job), _ticket(job_id), PICK_UP_S * 6)


def post_pruning(redis: Connection, pool: str, job_id: str, idle_days: float) -> None:
    """It concerns no session, so the pool's name stands in the place of an id."""
    redis.run("job", pool, pool, prune_task(job_id, idle_days), _ticket(job_id), PICK_UP_S * 6)


def take(redis: Connection, job_id: str) -> bool:
    """True for one caller only, so that a late or doubled message does nothing."""
    with outages():
        return bool(redis.client.delete(_ticket(job_id)))


def answer(redis: Connection, job_id: str, reply: bytes) -> None:
    with outages():
        key = f"{_ticket(job_id)}:answer"
        together = redis.client.pipeline()
        together.rpush(key, reply)
        together.expire(key, PICK_UP_S)
        together.execute()


def await_answer(redis: Connection, job_id: str, pool: str) -> bytes:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < ANSWER_S:
        with outages():
            if popped := redis.client.blpop([f"{_ticket(job_id)}:answer"], timeout=2):
                return bytes(popped[1])  # type: ignore[arg-type]
        if waited > PICK_UP_S and take(redis, job_id):
            raise Unavailable(
                f"No worker of the pool {pool!r} is running, or none is free. Nothing was done."
            )
    raise Unavailable(f"A worker began this, but gave no answer within {ANSWER_S} s.")


def _ticket(job_id: str) -> str:
    return f"autopilot:job:{job_id}"
