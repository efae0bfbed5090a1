"""Doing a task's work under the session's lease."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import structlog

from app.core.causes import Reason
from app.core.failures import NotFound, Unavailable
from app.live.lease import MAX_ATTEMPTS, Lease, LeaseLost
from app.store.records import Turn
from app.supervisor.record.outbox import relayed_transaction, reserve
from app.supervisor.record.updates import mark_waiting
from app.supervisor.service import Service

GAVE_UP = Reason(
    "worker_crashes",
    f"A worker died {MAX_ATTEMPTS} times at the same step, so it is not tried again. "
    "See the service's log, and whether the machine ran out of memory.",
)
NOTHING_TO_DO = "nothing to do"

log = structlog.get_logger()


def lease_on(service: Service, session_id: str, task: str) -> AbstractContextManager[Lease]:
    return service.heartbeats.keep(session_id, task, partial(reserve, service, session_id))


def leased(service: Service, session_id: str, task: str, work: Callable[[Lease], str]) -> str:
    """A message that is doubled, late or early fails to claim, and does nothing. Returns a result."""
    with structlog.contextvars.bound_contextvars(session_id=session_id):
        try:
            with lease_on(service, session_id, task) as lease:
                answer = lease.claim()
                if answer == "ok":
                    return work(lease)
                if answer == "folder_busy":
                    _show_queued_for_folder(service, session_id, task)
                    return "waits for the folder"
                return NOTHING_TO_DO
        except (LeaseLost, Unavailable, NotFound) as cause:
            log.warning("left_to_the_rescuer", task=task, cause=repr(cause))
            return "left to the rescuer"


def _show_queued_for_folder(service: Service, session_id: str, task: str) -> None:
    with relayed_transaction(service, session_id, "queue_for_folder") as tx:
        session = tx.session
        if (
            session.next_task == task
            and not session.waiting
            and not (session.turn_id and tx.get(Turn, session.turn_id).started_at)
        ):
            mark_waiting(tx, session.turn_id, None, "Another session is working in this folder.")
