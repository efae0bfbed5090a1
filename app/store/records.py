"""The rows of the record, as plain values."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Literal

from app.core.causes import Cause
from app.core.doubts import Doubt
from app.core.evidence import CheckResult
from app.core.goal import GoalStatus
from app.core.judgement import Judgement
from app.core.options import SessionOptions
from app.core.outcomes import Origin, Outcome
from app.core.subgoals import Family
from app.core.tally import Tally
from app.core.tasks import family_task, goal_task, turn_task
from app.core.turn.memory import Memory
from app.core.usage import Usage

SessionStatus = Literal["idle", "running", "waiting", "needs_human"]
Stage = Literal["needs_you", "working", "finished"]
Failure = Literal["error", "capped", "failing", "impossible", "out_of_turns", "partly_rolled_back"]
TurnStatus = Literal["queued", "running", "waiting", "finished"]
PlanStatus = Literal["pending", "accepted", "rejected", "superseded"]
SessionOutcome = Literal[
    Outcome,
    "paused",
    "satisfied",
    "impossible",
    "abandoned",
    "failing",
    "dismissed",
    "rolled_back",
    "partly_rolled_back",
]


def new_id() -> str:
    return secrets.token_hex(10)


@dataclass(frozen=True, slots=True)
class Session:
    id: str
    options: SessionOptions
    workspace: str
    pool: str
    created_at: float = field(default_factory=time.time)
    updated_at: float = field(default_factory=time.time)
    title: str = ""
    status: SessionStatus = "idle"
    attention: str | None = None  # why a person is needed
    attention_cause: Cause | None = None  # counts only while there is `attention`
    last_outcome: SessionOutcome | None = None  # of the latest goal, rollback, or turn outside a goal
    failure: Failure | None = None  # how the latest work went wrong
    failure_dismissed: bool = False
    stage: Stage = "finished"
    waiting: bool = False
    memory: Memory = field(default_factory=Memory)
    tally: Tally | None = field(default_factory=Tally)  # None until a session of format 1 works again
    last_turn: int = 0  # the highest number accepted
    unfinished_turns: int = 0
    turn_id: str | None = None  # the oldest unfinished turn
    cancelled_through: int = 0
    plan_generation: int = 0
    plan_pending: bool = False
    goal_id: str | None = None  # the live goal
    goal_active: bool = False
    version: int = 0  # rises with every change that Redis must hear of
    announced: int = 0  # frames ever put in the outbox
    outbox: tuple[str, ...] = ()  # the last of those, until they are archived
    frame_ceiling: int = 0  # Redis numbers no frame above this
    archived_seq: int = 0
    watched: bool = False  # there is work to do, or frames to archive
    parent_id: str | None = None  # as in its options
    family: Family | None = None
    landing: str | None = None  # the goal of which a subgoal is landing. That is always seen to its end.

    @property
    def next_task(self) -> str:
        """A task's name and argument. Being derived, it cannot be forgotten."""
        if self.landing:
            return family_task(self.landing)
        if self.turn_id:
            return turn_task(self.turn_id)
        if not (self.goal_id and self.goal_active):
            return ""
        return family_task(self.goal_id) if self.awaits_subgoals else goal_task(self.goal_id)

    @property
    def awaits_subgoals(self) -> bool:
        family = self.family
        return bool(family and family.goal_id == self.goal_id and family.landed < family.total)


@dataclass(frozen=True, slots=True)
class Turn:
    id: str
    session_id: str
    number: int
    origin: Origin
    prompt: str
    request: str | None = None  # what the reviewer holds the work to, if that is not the prompt
    plan: bool = False
    goal_id: str | None = None
    not_before: float | None = None
    reverts_from: int | None = None  # of a rollback: the number of the first turn that it reverts
    status: TurnStatus = "queued"
    outcome: Outcome | None = None
    reason: str | None = None
    cause: Cause | None = None
    rounds: int = 0
    checks: tuple[CheckResult, ...] = ()
    usage: Usage = field(default_factory=Usage)
    files_changed: int = 0
    files: tuple[str, ...] = ()
    tampered: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    summary: str | None = None  # the agent's last message
    review: str | None = None  # the reviewer's last words
    branch: str | None = None
    commit: str | None = None
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None

    @property
    def is_goals_own(self) -> bool:
        return self.origin in ("goal", "continuation")


@dataclass(frozen=True, slots=True)
class StoredPlan:
    session_id: str
    generation: int
    turn_id: str
    run: int
    request: str
    text: str
    status: PlanStatus = "pending"
    decided_by: str | None = None


@dataclass(frozen=True, slots=True)
class PendingPlan:
    """A plan, and how the turn that submitted it ended."""

    generation: int
    text: str
    outcome: Outcome | None
    cause: Cause | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class StoredAdvance:
    goal_id: str
    number: int
    status: GoalStatus
    verdict: Judgement | None
    paused_reason: str | None
    turns_used: int
    checks: tuple[CheckResult, ...]
    usage: Usage
    next_turn_id: str | None
    created_at: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class Receipt:
    """What an `Idempotency-Key` created."""

    key: str  # a hash of the path and the client's key
    fingerprint: str  # a hash of the body
    session_id: str = ""
    resource_id: str = ""


@dataclass(frozen=True, slots=True)
class Notification:
    id: str
    session_id: str
    target: str
    payload: str
    due_at: float = field(default_factory=time.time)
    tries: int = 0
