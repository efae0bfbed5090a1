"""The declared schema. Times are seconds since the epoch, which both databases return unchanged."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from app.core.doubts import Doubt
from app.core.evidence import CheckResult
from app.core.judgement import Judgement
from app.core.options import SessionOptions
from app.core.review.coverage import GoalCoverage
from app.core.subgoals import Family, Subgoal
from app.core.tally import Tally
from app.core.turn.memory import Memory
from app.core.usage import Usage
from app.core.waiting import Wait


class Json(TypeDecorator[Any]):
    """A typed value, stored as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value).decode()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _added_list(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="[]")


def _owner(name: str = "session_id", table: str = "sessions", **options: Any) -> Column[str]:
    return Column(name, Text, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


STRINGS = Json(tuple[str, ...])
CHECKS = Json(tuple[CheckResult, ...])
DOUBTS = Json(tuple[Doubt, ...])
USAGE = Json(Usage)
JUDGEMENT = Json(Judgement)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("options", Json(SessionOptions)),
    _required("workspace", Text),
    _required("pool", Text),
    _required("created_at", Double),
    _required("updated_at", Double),
    _required("title", Text),
    _required("status", Text),
    Column("attention", Text),
    Column("attention_cause", Text),
    Column("last_outcome", Text),
    Column("failure", Text),
    _required("failure_dismissed", Boolean),
    _required("stage", Text),
    _required("waiting", Boolean),
    _required("memory", Json(Memory)),
    Column("tally", Json(Tally)),
    _required("last_turn", Integer),
    _required("unfinished_turns", Integer),
    Column("turn_id", Text),
    _required("cancelled_through", Integer),
    _required("plan_generation", Integer),
    _required("plan_pending", Boolean),
    Column("goal_id", Text),
    _required("goal_active", Boolean),
    _required("version", BigInteger),
    _required("announced", BigInteger),
    _required("outbox", STRINGS),
    _required("frame_ceiling", BigInteger),
    _required("archived_seq", BigInteger),
    _required("watched", Boolean),
    Column("parent_id", Text),
    Column("family", Json(Family)),
    Column("landing", Text),
    Index(None, "parent_id", "created_at"),
    Index(None, "watched"),
    Index(None, "created_at"),
    Index(None, "status", "created_at"),
    Index(None, "workspace", "created_at"),
    Index(None, "stage", "updated_at"),
)

labels = Table(
    "labels",  # a session's metadata again, in a form that lists can filter on
    metadata,
    _owner(primary_key=True),
    Column("name", Text, primary_key=True),
    _required("value", Text),
    Index(None, "name", "value"),
)

turns = Table(
    "turns",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    _required("number", Integer),
    _required("origin", Text),
    _required("prompt", Text),
    Column("request", Text),
    _required("plan", Boolean),
    Column("goal_id", Text),
    Column("not_before", Double),
    Column("reverts_from", Integer),
    _required("status", Text),
    Column("outcome", Text),
    Column("reason", Text),
    Column("cause", Text),
    _required("rounds", Integer),
    _required("checks", CHECKS),
    _required("usage", USAGE),
    _required("files_changed", Integer),
    _required("files", STRINGS),
    _required("tampered", STRINGS),
    _added_list("doubts", DOUBTS),
    Column("summary", Text),
    Column("review", Text),
    Column("branch", Text),
    Column("commit", Text),
    _required("created_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    UniqueConstraint("session_id", "number"),
)

plans = Table(
    "plans",
    metadata,
    _owner(primary_key=True),
    Column("generation", Integer, primary_key=True),
    _required("turn_id", Text),
    _required("run", Integer),
    _required("request", Text),
    _required("text", Text),
    _required("status", Text),
    Column("decided_by", Text),
    UniqueConstraint("turn_id", "run"),
)

goals = Table(
    "goals",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(),
    _required("created_at", Double),
    _required("intent", Text),
    _required("criteria", STRINGS),
    _required("checks", STRINGS),
    _required("judge", Text),
    _required("status", Text),
    _required("turn_budget", Integer),
    Column("token_budget", BigInteger),
    Column("cost_budget_usd", Double),
    Column("time_budget_s", Double),
    _required("turns_used", Integer),
    _required("usage", USAGE),
    Column("paused_reason", Text),
    Column("paused_cause", Text),
    Column("cause", Text),
    Column("last_verdict", JUDGEMENT),
    _required("advances", Integer),
    _required("first_turn", Integer),
    _required("baseline", CHECKS),
    _required("uncounted_turn", Boolean),
    _required("idle_turns", Integer),
    Column("wait", Json(Wait)),
    _added_list("doubts", DOUBTS),
    Column("coverage", Json(GoalCoverage), nullable=False, server_default="{}"),
    _added_list("lasting_doubts", DOUBTS),
    _added_list("folder_states", STRINGS),
    Column("parent_goal_id", Text),
    _added_list("subgoals", Json(tuple[Subgoal, ...])),
    _required("split", Boolean),
    _required("parallel", Integer),
    Index(None, "created_at"),
    Index(None, "session_id", "created_at"),
    Index(None, "status", "created_at"),
)

advances = Table(
    "advances",
    metadata,
    _owner("goal_id", "goals", primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("status", Text),
    Column("verdict", JUDGEMENT),
    Column("paused_reason", Text),
    _required("turns_used", Integer),
    _required("checks", CHECKS),
    _required("usage", USAGE),
    Column("next_turn_id", Text),
    _required("created_at", Double),
)

frames = Table(
    "frames",  # consecutive frames as listeners get them, one a line
    metadata,
    _owner(primary_key=True),
    Column("last_seq", BigInteger, primary_key=True),
    _required("lines", Text),
)

receipts = Table(
    "receipts",
    metadata,
    Column("key", Text, primary_key=True),
    _required("fingerprint", Text),
    _owner(index=True),
    _required("resource_id", Text),
)

notifications = Table(
    "notifications",
    metadata,
    Column("id", Text, primary_key=True),
    _owner(index=True),
    _required("target", Text),
    _required("payload", Text),
    Column("due_at", Double, nullable=False, index=True),
    _required("tries", Integer),
)
