"""Which sessions and goals a list holds, and in what order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Table, exists, func, or_, select, tuple_

from app.store.records import Session, SessionStatus, Stage
from app.store.tables import labels, sessions, turns

Position = tuple[float, str]  # a row's time and id

_SEARCHED = (sessions.c.title, sessions.c.workspace, sessions.c.attention)


@dataclass(frozen=True, slots=True)
class SessionSelection:
    id_prefix: str = ""
    status: SessionStatus | None = None
    stage: Stage | None = None
    workspace: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    search: str = ""
    parent_id: str | None = None
    top_level: bool = False

    @property
    def time(self) -> Column[float]:
        """What the list is sorted by. Within a stage, the latest news comes first."""
        return sessions.c.updated_at if self.stage else sessions.c.created_at

    def position_of(self, session: Session) -> Position:
        return getattr(session, self.time.name), session.id

    def narrow(self, query: Select[Any]) -> Select[Any]:
        equal = {
            "status": self.status,
            "stage": self.stage,
            "workspace": self.workspace,
            "parent_id": self.parent_id,
        }
        if self.top_level:
            query = query.where(sessions.c.parent_id.is_(None))
        labelled = (
            sessions.c.id.in_(select(labels.c.session_id).filter_by(name=name, value=value))
            for name, value in self.metadata.items()
        )
        words = map(_mentions, self.search.lower().split())
        return matching(query, sessions, self.id_prefix, equal).where(*labelled, *words)


def matching(query: Select[Any], table: Table, id_prefix: str, equal: Mapping[str, object]) -> Select[Any]:
    query = query.where(*(table.c[name] == value for name, value in equal.items() if value is not None))
    return query.where(_starts(table, id_prefix)) if id_prefix else query


def newest(query: Select[Any], time: Column[float], limit: int, before: Position | None) -> Select[Any]:
    row_id = time.table.c.id
    if before:
        query = query.where(time <= before[0], tuple_(time, row_id) < before)
    return query.order_by(time.desc(), row_id.desc()).limit(limit)


def _starts(table: Table, id_prefix: str) -> ColumnElement[bool]:
    return (table.c.id >= id_prefix) & (table.c.id < id_prefix + "g")  # ids are hexadecimal


def _mentions(word: str) -> ColumnElement[bool]:
    def holds(column: Column[str]) -> ColumnElement[bool]:
        return func.lower(column).contains(word, autoescape=True)

    in_a_request = exists().where(
        turns.c.session_id == sessions.c.id, turns.c.origin.in_(("user", "goal")), holds(turns.c.prompt)
    )
    return or_(sessions.c.id.startswith(word, autoescape=True), *map(holds, _SEARCHED), in_a_request)
