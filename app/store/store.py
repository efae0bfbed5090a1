"""The record: what can be read from it, and the way in for changes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import (
    Delete,
    Update,
    bindparam,
    delete,
    exc,
    func,
    select,
    true,
    tuple_,
    update,
)

from app.core.failures import NotFound
from app.core.goal import Goal
from app.store.database import Database
from app.store.listing import Position, SessionSelection, matching, newest
from app.store.records import Notification, PendingPlan, Receipt, Session, StoredAdvance, Turn
from app.store.tables import advances, frames, goals, notifications, plans, sessions, turns
from app.store.transaction import BY_ID, LOCK, RECEIPT, SELECT, TABLES, SessionTransaction

NO_LIMIT = 2**31 - 1

_WATCHED = select(sessions.c.id, sessions.c.version, sessions.c.archived_seq).where(
    sessions.c.watched == true()
)
_ARCHIVED = (
    select(frames.c.lines)
    .where(frames.c.session_id == bindparam("id"), frames.c.last_seq > bindparam("after"))
    .order_by(frames.c.last_seq)
    .limit(5)
)
_PENDING_PLANS = select(
    plans.c.session_id, plans.c.generation, plans.c.text, turns.c.outcome, turns.c.cause, turns.c.reason
).join(turns, turns.c.id == plans.c.turn_id)
_DUE_NOTIFICATIONS = (
    SELECT[Notification]
    .where(notifications.c.due_at <= bindparam("now"))
    .order_by(notifications.c.due_at)
    .limit(50)
)


class Watched(NamedTuple):
    id: str
    version: int
    archived_seq: int


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    @contextmanager
    def transaction(self, session_id: str) -> Iterator[SessionTransaction]:
        with self._locked(session_id) as tx:
            if not (parent_id := tx.session.parent_id):
                yield tx
                return
        with self._locked(parent_id) as parent:
            yield parent.child(session_id)

    @contextmanager
    def _locked(self, session_id: str) -> Iterator[SessionTransaction]:
        with self.database.transaction(LOCK, {"id": session_id}) as (connection, rows):
            if not rows:
                raise NotFound(f"There is no session {session_id}.")
            tx = SessionTransaction(connection, Session(*rows[0]))
            yield tx
            for each in tx.family():
                each.flush()

    def add_session(self, session: Session, receipt: Receipt | None) -> Receipt | None:
        """Returns the earlier receipt, and stores nothing, if the key has been used."""
        try:
            with self.database.transaction(RECEIPT, {"key": receipt.key if receipt else ""}) as (
                connection,
                rows,
            ):
                if rows:
                    return Receipt(*rows[0])
                tx = SessionTransaction(connection, session)
                tx.add(session)
                if session.options.metadata:
                    tx.index_metadata()
                if receipt:
                    tx.add(replace(receipt, session_id=session.id, resource_id=session.id))
        except exc.IntegrityError:
            if receipt and (earlier := self.receipt(receipt.key)):
                return earlier
            raise
        return None

    def get[Row: (Session, Turn, Goal)](self, kind: type[Row], record_id: str) -> Row:
        if rows := self.database.read(BY_ID[kind], {"id": record_id}):
            return kind(*rows[0])
        raise NotFound(f"There is no {kind.__name__.lower()} {record_id}.")

    def sessions(self, which: SessionSelection, limit: int, before: Position | None = None) -> list[Session]:
        query = newest(which.narrow(SELECT[Session]), which.time, limit, before)
        return [Session(*row) for row in self.database.read(query)]

    def count_sessions(self, which: SessionSelection) -> int:
        return int(self.database.read(which.narrow(select(func.count()).select_from(sessions)))[0][0])

    def workspaces(self, limit: int) -> list[str]:
        """The last used first."""
        query = select(sessions.c.workspace).group_by(sessions.c.workspace).limit(limit)
        return [row[0] for row in self.database.read(query.order_by(func.max(sessions.c.created_at).desc()))]

    def receipt(self, key: str) -> Receipt | None:
        rows = self.database.read(RECEIPT, {"key": key})
        return Receipt(*rows[0]) if rows else None

    def goals(self, limit: int, before: Position | None, prefix: str, **equal: str | None) -> list[Goal]:
        query = newest(matching(SELECT[Goal], goals, prefix, equal), goals.c.created_at, limit, before)
        return [Goal(*row) for row in self.database.read(query)]

    def turns(
        self, session_id: str, limit: int, past: int | None = None, newest_first: bool = False
    ) -> list[Turn]:
        number = turns.c.number
        query = (
            SELECT[Turn].filter_by(session_id=session_id).order_by(number.desc() if newest_first else number)
        )
        if past is not None:
            query = query.where(number < past if newest_first else number > past)
        return [Turn(*row) for row in self.database.read(query.limit(limit))]

    def has_run(self, session_id: str) -> bool:
        started = select(turns.c.id).filter_by(session_id=session_id).where(turns.c.started_at.is_not(None))
        return bool(self.database.read(started.limit(1)))

    def advances(self, goal_id: str, limit: int, after: int) -> list[StoredAdvance]:
        query = SELECT[StoredAdvance].filter_by(goal_id=goal_id).where(advances.c.number > after)
        return [
            StoredAdvance(*row) for row in self.database.read(query.order_by(advances.c.number).limit(limit))
        ]

    def pending_plans(self, listed: list[Session]) -> dict[str, PendingPlan]:
        keys = [(session.id, session.plan_generation) for session in listed if session.plan_pending]
        if not keys:
            return {}
        query = _PENDING_PLANS.where(tuple_(plans.c.session_id, plans.c.generation).in_(keys))
        return {row[0]: PendingPlan(*row[1:]) for row in self.database.read(query)}

    def archived_frames(self, session_id: str, after: int) -> list[str]:
        """The next stretch of the archive. It may start before `after`."""
        rows = self.database.read(_ARCHIVED, {"id": session_id, "after": after})
        return [line for row in rows for line in row.lines.split("\n")]

    def pools(self) -> set[str]:
        return {row.pool for row in self.database.read(select(sessions.c.pool).distinct())}

    def watched(self) -> list[Watched]:
        return [Watched(*row) for row in self.database.read(_WATCHED)]

    def count_by_status(self, kind: type[Session | Goal]) -> dict[str, int]:
        grouped = TABLES[kind].c.status
        return {row[0]: row[1] for row in self.database.read(select(grouped, func.count()).group_by(grouped))}

    def due_notifications(self) -> list[Notification]:
        return [Notification(*row) for row in self.database.read(_DUE_NOTIFICATIONS, {"now": time.time()})]

    def claim_notification(self, notification: Notification, retry_at: float) -> bool:
        """Put it off first, so that a crash in mid-delivery leads to another try."""
        unclaimed = update(notifications).filter_by(id=notification.id, tries=notification.tries)
        return self._write(unclaimed.values(tries=notification.tries + 1, due_at=retry_at))

    def put_off_notification(self, notification: Notification, retry_at: float) -> None:
        self._write(update(notifications).filter_by(id=notification.id).values(due_at=retry_at))

    def remove_notification(self, notification: Notification) -> None:
        self._write(delete(notifications).filter_by(id=notification.id))

    def _write(self, statement: Update | Delete) -> bool:
        with self.database.transaction(statement.returning(notifications.c.id)) as (_, rows):
            return bool(rows)

    def probe(self) -> None:
        """Raises Unavailable unless the database takes a write."""
        with self.database.transaction(select(sessions.c.id).limit(1)) as (connection, _):
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = version_num")
