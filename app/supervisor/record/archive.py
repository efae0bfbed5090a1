"""Frames move from Redis to SQL, and are read from both as one stream."""

from bisect import bisect_right

from app.core.failures import Unavailable
from app.failpoints import failpoint
from app.live import stream
from app.live.stream import Stretch, seq_of
from app.store.records import Session
from app.store.transaction import SessionTransaction
from app.supervisor.record.outbox import relay
from app.supervisor.service import Service

STRETCH_FRAMES = 1000


def frames_after(service: Service, session_id: str, after: int, limit: int = STRETCH_FRAMES) -> list[str]:
    """The next frames; none means that there are no more. Redis is read first, as frames leave it last."""
    try:
        live = stream.read(service.redis, session_id, after, limit)
    except Unavailable:
        if archived := _archived(service, session_id, after, limit):
            return archived
        if service.store.get(Session, session_id).watched:
            raise
        return []
    if live.seq < 0:
        relay(service, service.store.get(Session, session_id))
        live = stream.read(service.redis, session_id, after, limit)
    if live.seq <= after or (live.lines and seq_of(live.lines[0]) == after + 1):
        return live.lines
    return _archived(service, session_id, after, limit) or live.lines


def _archived(service: Service, session_id: str, after: int, limit: int) -> list[str]:
    lines = service.store.archived_frames(session_id, after)
    return lines[bisect_right(lines, after, key=seq_of) :][:limit]


def unarchived(service: Service, session_id: str, archived_seq: int) -> Stretch:
    return stream.read(service.redis, session_id, archived_seq, STRETCH_FRAMES * 5)


def store_stretch(tx: SessionTransaction, stretch: Stretch) -> None:
    tx.archive([(seq_of(line), line) for line in stretch.lines])
    if stretch.reaches_end:
        session = tx.session
        unrelayed = session.announced - stretch.relayed
        tx.set(outbox=session.outbox[max(0, len(session.outbox) - unrelayed) :])


def archive(service: Service, session_id: str, archived_seq: int) -> None:
    """Archive a session's frames and, if nothing is left to do, take it off the rescuer's list."""
    stretch = unarchived(service, session_id, archived_seq)
    with service.store.transaction(session_id) as tx:
        store_stretch(tx, stretch)
        if stretch.idle and stretch.reaches_end and stretch.version == tx.session.version:
            tx.set(watched=False)
    failpoint("sql of archive")
    stream.trim(service.redis, session_id, tx.session.archived_seq)
