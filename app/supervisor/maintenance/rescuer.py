"""Finds what a crash, an outage or a lost message left undone. Its cost follows live work, not history."""

import time
from contextlib import suppress
from threading import Thread

import structlog

from app.core.failures import NotFound, Unavailable
from app.live.watch import LeaseWatch, Standing, survey
from app.store.records import Session
from app.store.store import Watched
from app.supervisor.record.archive import archive
from app.supervisor.record.outbox import relay
from app.supervisor.service import Service

ARCHIVE_FRAMES = 200
ARCHIVE_AFTER_S = 10

log = structlog.get_logger()


class Rescuer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._leases = LeaseWatch(service.redis, service.settings.lease_s, service.heartbeats.holds)
        self._unarchived_since: dict[tuple[str, int], float] = {}
        # Archiving is slow next to a survey, and must not hold up the watch on leases.
        self._archiver = Thread()
        self.work_is_live = False

    def rescue(self) -> None:
        """One pass."""
        service = self._service
        try:
            watched = service.store.watched()
            standings = survey(service.redis, [each.id for each in watched])
            revoked = self._leases.revoke_lapsed(
                {each.id: it for each, it in zip(watched, standings, strict=True)}
            )
        except Unavailable:
            self._leases.forget()
            raise
        self.work_is_live = not all(each.idle for each in standings)
        pairs = list(zip(watched, standings, strict=True))
        for session, standing in pairs:
            if session.id in revoked:
                log.info("lease_revoked", session_id=session.id)
            if standing.sent_task:
                log.info("task_due", session_id=session.id, task=standing.sent_task)
            if standing.version < session.version:
                with suppress(NotFound):
                    relay(service, service.store.get(Session, session.id))
        ripe = self._ripe(pairs)
        if ripe and not self._archiver.is_alive():
            self._archiver = Thread(target=self._archive, args=[ripe], name="archiver", daemon=True)
            self._archiver.start()

    def _ripe(self, pairs: list[tuple[Watched, Standing]]) -> list[Watched]:
        """Sessions that have stayed idle since the last pass, or whose unarchived frames are many or old."""
        now, before = time.monotonic(), self._unarchived_since
        self._unarchived_since, ripe = {}, []
        for session, standing in pairs:
            backlog = standing.seq - session.archived_seq
            if backlog or standing.idle:
                mark = (session.id, session.archived_seq)
                since = self._unarchived_since[mark] = before.get(mark, now)
                if backlog >= ARCHIVE_FRAMES or now - since > (0 if standing.idle else ARCHIVE_AFTER_S):
                    ripe.append(session)
        return ripe

    def _archive(self, sessions: list[Watched]) -> None:
        for session in sessions:
            try:
                archive(self._service, session.id, session.archived_seq)
            except NotFound:
                continue
            except Unavailable:
                return
            except Exception:
                log.exception("archive_failed", session_id=session.id)
