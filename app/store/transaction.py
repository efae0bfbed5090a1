"""One transaction on one session. Its row lock orders all changes to the session's turns, plans and goals.

A subgoal's session is locked after its parent's, so one transaction can change any of a family.
"""

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select, update

from app.core.failures import NotFound
from app.core.goal import Goal
from app.store import tables
from app.store.records import (
    Notification,
    PlanStatus,
    Receipt,
    Session,
    StoredAdvance,
    StoredPlan,
    Turn,
)

Record = Session | Turn | StoredPlan | Goal | StoredAdvance | Receipt | Notification

TABLES: dict[type, Table] = {
    Session: tables.sessions,
    Turn: tables.turns,
    StoredPlan: tables.plans,
    Goal: tables.goals,
    StoredAdvance: tables.advances,
    Receipt: tables.receipts,
    Notification: tables.notifications,
}
# Statements are built once: that is a large part of their cost. Columns come in the order of the fields.
SELECT = {kind: select(*(table.c[each.name] for each in fields(kind))) for kind, table in TABLES.items()}
BY_ID = {kind: SELECT[kind].where(TABLES[kind].c.id == bindparam("id")) for kind in (Session, Turn, Goal)}
LOCK = BY_ID[Session].with_for_update()
RECEIPT = SELECT[Receipt].where(tables.receipts.c.key == bindparam("key"))
_INSERT = {kind: insert(table) for kind, table in TABLES.items()}
_UPDATE = {kind: update(TABLES[kind]).where(TABLES[kind].c.id == bindparam("row")) for kind in BY_ID}
_UPDATE_TURN = _UPDATE[Turn].returning(*SELECT[Turn].selected_columns)
_START_TURN = _UPDATE_TURN.where(
    tables.turns.c.started_at.is_(None), func.coalesce(tables.turns.c.not_before, 0) <= bindparam("now")
)
_INSERT_FRAMES = insert(tables.frames)
_UNFINISHED_TURNS = (
    SELECT[Turn]
    .where(tables.turns.c.session_id == bindparam("id"), tables.turns.c.number >= bindparam("first"))
    .where(tables.turns.c.status != "finished")
    .order_by(tables.turns.c.number)
)

ARCHIVE_ROW_FRAMES = 200


class SessionTransaction:
    def __init__(
        self, connection: Connection, session: Session, parent: SessionTransaction | None = None
    ) -> None:
        self._connection = connection
        self.parent = parent
        self._children: dict[str, SessionTransaction] = {}
        self.found = session
        self.session = session
        self._changes: dict[str, Any] = {}

    def set(self, **changes: Any) -> None:
        """Change the session. Its row is written once, as the transaction ends."""
        self.session = replace(self.session, **changes)
        self._changes |= changes

    def child(self, session_id: str) -> SessionTransaction:
        if session_id not in self._children:
            if (row := self._connection.execute(LOCK, {"id": session_id}).first()) is None:
                raise NotFound(f"There is no session {session_id}.")
            self._children[session_id] = SessionTransaction(self._connection, Session(*row), self)
        return self._children[session_id]

    def add_child(self, session: Session) -> SessionTransaction:
        self.add(session)
        child = self._children[session.id] = SessionTransaction(self._connection, session, self)
        if session.options.metadata:
            child.index_metadata()
        return child

    def family(self) -> list[SessionTransaction]:
        """Each session that the transaction has locked."""
        top = self.parent or self
        return [top, *top._children.values()]

    def flush(self) -> None:
        changes = {name: value for name, value in self._changes.items() if value != getattr(self.found, name)}
        if changes:
            self._connection.execute(_UPDATE[Session], {"row": self.session.id, **changes})

    def add(self, record: Record) -> None:
        values = {name: getattr(record, name) for name in record.__dataclass_fields__}
        self._connection.execute(_INSERT[type(record)], values)

    def update[Row: (Session, Turn, Goal)](self, record: Row, **changes: Any) -> Row:
        self._connection.execute(_UPDATE[type(record)], {"row": record.id, **changes})
        return replace(record, **changes)

    def save[Row: (Session, Turn, Goal)](self, before: Row, after: Row) -> Row:
        """Write the fields that differ."""
        now = {name: getattr(after, name) for name in after.__dataclass_fields__}
        changes = {name: value for name, value in now.items() if value != getattr(before, name)}
        return self.update(before, **changes) if changes else after

    def update_turn(self, turn_id: str, **changes: Any) -> Turn:
        """Without reading it first."""
        return Turn(*self._connection.execute(_UPDATE_TURN, {"row": turn_id, **changes}).one())

    def start_turn(self, turn_id: str, now: float, **changes: Any) -> Turn | None:
        """None if it has started already, or must wait."""
        row = self._connection.execute(
            _START_TURN, {"row": turn_id, "now": now, "started_at": now, **changes}
        ).first()
        return Turn(*row) if row else None

    def get[Row: (Session, Turn, Goal)](self, kind: type[Row], record_id: str) -> Row:
        row = self._connection.execute(BY_ID[kind], {"id": record_id}).first()
        if row is None:
            raise NotFound(f"There is no {kind.__name__.lower()} {record_id}.")
        return kind(*row)

    def live_goal(self) -> Goal | None:
        return self.get(Goal, self.session.goal_id) if self.session.goal_id else None

    def latest_goal(self) -> Goal | None:
        newest = SELECT[Goal].filter_by(session_id=self.session.id).order_by(tables.goals.c.created_at.desc())
        row = self._connection.execute(newest.limit(1)).first()
        return Goal(*row) if row else None

    def turns(self) -> list[Turn]:
        ordered = SELECT[Turn].filter_by(session_id=self.session.id).order_by(tables.turns.c.number)
        return [Turn(*row) for row in self._connection.execute(ordered)]

    def unfinished_turns(self) -> list[Turn]:
        if not self.session.turn_id:
            return []
        span = {"id": self.session.id, "first": self.get(Turn, self.session.turn_id).number}
        return [Turn(*row) for row in self._connection.execute(_UNFINISHED_TURNS, span)]

    def turn_after(self, turn: Turn) -> Turn:
        span = {"id": self.session.id, "first": turn.number + 1}
        return Turn(*self._connection.execute(_UNFINISHED_TURNS.limit(1), span).one())

    def remove_turn(self, turn: Turn) -> None:
        self._connection.execute(delete(tables.turns).where(tables.turns.c.id == turn.id))

    def plan(self, **key: object) -> StoredPlan | None:
        row = self._connection.execute(
            SELECT[StoredPlan].filter_by(session_id=self.session.id, **key)
        ).first()
        return StoredPlan(*row) if row else None

    def decide_plan(self, generation: int, status: PlanStatus, by: str) -> bool:
        """Whether this decision is the one that counts."""
        pending = update(tables.plans).filter_by(
            session_id=self.session.id, generation=generation, status="pending"
        )
        return self._connection.execute(pending.values(status=status, decided_by=by)).rowcount == 1

    def receipt(self, key: str) -> Receipt | None:
        row = self._connection.execute(RECEIPT, {"key": key}).first()
        return Receipt(*row) if row else None

    def index_metadata(self) -> None:
        self._connection.execute(delete(tables.labels).filter_by(session_id=self.session.id))
        for name, value in self.session.options.metadata.items():
            text = value if isinstance(value, str) else json.dumps(value)
            self._connection.execute(
                insert(tables.labels).values(session_id=self.session.id, name=name, value=text)
            )

    def archive(self, numbered_frames: Sequence[tuple[int, str]]) -> None:
        fresh = [each for each in numbered_frames if each[0] > self.session.archived_seq]
        for start in range(0, len(fresh), ARCHIVE_ROW_FRAMES):
            numbers, lines = zip(*fresh[start : start + ARCHIVE_ROW_FRAMES], strict=True)
            row = {"session_id": self.session.id, "last_seq": numbers[-1], "lines": "\n".join(lines)}
            self._connection.execute(_INSERT_FRAMES, row)
            self.set(archived_seq=numbers[-1])

    def delete_session(self) -> None:
        self._connection.execute(delete(tables.sessions).where(tables.sessions.c.id == self.session.id))
