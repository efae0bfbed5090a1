"""SQL first, then Redis, then the broker. The rescuer repeats whichever part a crash cuts off."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from app.core.failures import Unavailable
from app.core.frames import Frame
from app.core.text import redact, undecided_tail
from app.failpoints import failpoint
from app.live import stream
from app.live.lease import Lease, LeaseLost
from app.store.records import Session, SessionStatus, Stage, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.record.secrets import secrets_of
from app.supervisor.record.views import StreamGap
from app.supervisor.service import Service

RESERVED_FRAMES = 1000
TELLING_CHARS = 4  # a shorter start of a secret gives nothing away


@contextmanager
def relayed_transaction(
    service: Service, session_id: str, purpose: str, lease: Lease | None = None, ending: bool = False
) -> Iterator[SessionTransaction]:
    """A transaction, after which Redis hears of it and the session's next task is sent.

    With `ending`, the lease and the turn's state are given up as well. `purpose` names the failpoints.
    """
    with service.store.transaction(session_id) as tx:
        yield tx
        changed = [each for each in tx.family() if each.session is not each.found]
        for each in changed:
            status, version = _status(each.session), each.session.version + 1
            stage = _stage(each.session, status)
            each.set(status=status, stage=stage, version=version, watched=True, updated_at=time.time())
    failpoint(f"sql of {purpose}")
    if lease:
        lease.persist(lambda: relay(service, tx.session, purpose, lease.token, ending))
        lease.held = lease.held and not ending
    for each in changed:
        if not (lease and each is tx):
            with suppress(Unavailable):
                relay(service, each.session, purpose)


def announce(tx: SessionTransaction, frame: Frame, turn_id: str | None = None) -> None:
    """Store a frame with the change that it tells of, so that neither exists without the other."""
    session = tx.session
    tx.set(
        outbox=(*session.outbox, stream.encode(frame, session.id, turn_id)), announced=session.announced + 1
    )


def relay(
    service: Service, session: Session, purpose: str = "catch_up", token: str = "", ending: bool = False
) -> None:
    while True:
        answer, *needed = service.redis.run(
            "relay",
            session.id,
            token,
            int(ending),
            session.version,
            session.next_task,
            session.announced,
            session.frame_ceiling,
            session.archived_seq,
            session.cancelled_through,
            session.plan_generation,
            _label(session),
            *session.outbox,
        )
        failpoint(f"relay of {purpose}")
        if answer == b"missing":
            session = restore(service, session.id)
        elif answer == b"full":
            session = replace(session, frame_ceiling=reserve(service, session.id, *needed))
        elif answer == b"lost":
            raise LeaseLost
        else:
            return


def reserve(service: Service, session_id: str, seq: int) -> int:
    """Make it safe to number frames up to `seq`, whatever Redis may lose."""
    with service.store.transaction(session_id) as tx:
        if tx.session.frame_ceiling < seq:
            tx.set(frame_ceiling=seq + RESERVED_FRAMES)
    failpoint("sql of reserve")
    return tx.session.frame_ceiling


def restore(service: Service, session_id: str) -> Session:
    """Create the session's keys in Redis: for the first time, or after Redis has lost them."""
    with service.store.transaction(session_id) as tx:
        session = tx.session
        turn = tx.get(Turn, session.turn_id) if session.turn_id else None
        gap = StreamGap(from_=session.archived_seq + 1, to=session.frame_ceiling)
        service.redis.run(
            "restore",
            session.id,
            session.archived_seq,
            session.frame_ceiling,
            session.announced - len(session.outbox),
            turn.number if turn and turn.started_at else 0,
            session.pool,
            "" if session.options.isolated else f"{session.pool}:{session.workspace.rstrip('/')}/",
            stream.encode(gap, session.id, None),
        )
        failpoint("redis of restore")
        if session.frame_ceiling:
            tx.set(watched=True)  # the gap is to be archived
        else:
            tx.set(frame_ceiling=RESERVED_FRAMES)
    failpoint("sql of restore")
    return tx.session


def _label(session: Session) -> str:
    """What Flower calls the session. A title is cut short, perhaps in the middle of a secret."""
    return _redacted_title(session.title, tuple(secrets_of(session.options)))


@lru_cache(1024)
def _redacted_title(title: str, secrets: tuple[str, ...]) -> str:
    title = redact(title, secrets)
    tail = undecided_tail(title, secrets)
    return f"{title[:-tail]}…" if tail >= TELLING_CHARS else title


def _stage(session: Session, status: SessionStatus) -> Stage:
    if session.next_task:
        return "working"
    has_failed = session.failure and not session.failure_dismissed
    return "needs_you" if status == "needs_human" or has_failed else "finished"


def _status(session: Session) -> SessionStatus:
    if session.next_task:
        return "waiting" if session.waiting else "running"
    return "needs_human" if session.attention or session.plan_pending else "idle"
