"""Doing a task's work under the session's lease."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

import structlog

from app.core.failures import NotFound, Unavailable
from app.live.lease import MAX_ATTEMPTS, Lease, LeaseLost
from app.supervisor.relay import reserve
from app.supervisor.service import Service

GAVE_UP_REASON = (
    f"A worker died {MAX_ATTEMPTS} times at the same step, so it is not tried again. "
    "See the service's log, and whether the machine ran out of memory."
)

log = structlog.get_logger()


def lease_on(service: Service, session_id: str, task: str) -> AbstractContextManager[Lease]:
    return service.keeper.keep(session_id, task, partial(reserve, service, session_id))


def leased(service: Service, session_id: str, task: str, work: Callable[[Lease], None]) -> None:
    """A message that is doubled, late or early fails to claim, and does nothing."""
    with structlog.contextvars.bound_contextvars(session_id=session_id):
        try:
            with lease_on(service, session_id, task) as lease:
                if lease.claim() == "ok":
                    work(lease)
        except (LeaseLost, Unavailable, NotFound) as cause:
            log.warning("left_to_the_rescuer", task=task, cause=repr(cause))
