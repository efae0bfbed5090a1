"""Sessions, turns and goals as clients see them: in replies, frames and notifications."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, computed_field, model_validator

from app.core.cycle import Outcome
from app.core.goal import GoalStatus, PauseCause
from app.core.options import Metadata
from app.store.records import Origin, Session, SessionOutcome, SessionStatus, StoredPlan, TurnStatus

Time = Annotated[datetime, BeforeValidator(lambda seconds: datetime.fromtimestamp(seconds, UTC))]


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class UsageView(View):
    """What was spent. Null means unknown."""

    tokens: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    seconds: float
    incomplete: bool = Field(description="A run was cut off before it reported, so these are lower bounds.")

    @model_validator(mode="after")
    def _never_zero_for_unknown(self) -> Self:
        if self.incomplete:
            for name in ("tokens", "input_tokens", "output_tokens", "cost_usd"):
                setattr(self, name, getattr(self, name) or None)
        return self


class CheckView(View):
    command: str
    exit_code: int
    output: str


class PlanView(View):
    generation: int
    text: str


class VerdictView(View):
    ok: bool
    impossible: bool
    reason: str
    wait_seconds: float


class SessionView(View):
    id: str
    status: SessionStatus
    title: str = Field(description="The start of the first prompt.")
    attention: str | None = Field(description="Why a person is needed.")
    last_outcome: SessionOutcome | None = Field(
        description="Of its latest goal, rollback or turn outside a goal."
    )
    pending_plan: PlanView | None
    drafting: bool = Field(description="Plan mode is on. The next turn leaves it, unless it sets `plan`.")
    turn_id: str | None = Field(description="The turn that is running, or next.")
    goal_id: str | None = Field(description="The goal that is active or paused.")
    workspace: str
    agent: str
    reviewer: str
    checks: list[str]
    protect: list[str]
    autopilot: bool
    max_rounds: int
    plan_approval: Literal["auto", "human"]
    isolated: bool
    setup: list[str]
    copy_: list[str] = Field(alias="copy")
    ref: str | None
    push: bool
    allow: list[str]
    sandbox: bool
    pool: str
    metadata: Metadata
    created_at: Time
    updated_at: Time

    @classmethod
    def of(cls, session: Session, plan: StoredPlan | None) -> "SessionView":
        fields = {
            name: getattr(record, name) for record in (session.options, session) for name in record.__slots__
        }
        return cls.model_validate({**fields, "pending_plan": plan, "drafting": session.memory.planning})


class TurnView(View):
    id: str
    session_id: str
    number: int
    origin: Origin
    goal_id: str | None
    prompt: str
    status: TurnStatus
    outcome: Outcome | None
    reason: str | None
    rounds: int
    checks: list[CheckView]
    usage: UsageView = Field(description="Known once the turn has finished.")
    files_changed: int
    files: list[str]
    tampered: list[str] = Field(
        description="Protected paths that were not as the user left them, after its runs."
    )
    branch: str | None
    commit: str | None
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class GoalView(View):
    id: str
    session_id: str
    status: GoalStatus
    intent: str
    criteria: list[str]
    checks: list[str]
    judge: str
    turn_budget: int
    turns_used: int
    token_budget: int | None
    cost_budget_usd: float | None
    time_budget_s: float | None
    paused_reason: str | None
    paused_cause: PauseCause | None
    last_verdict: VerdictView | None
    usage: UsageView
    created_at: Time

    @computed_field  # type: ignore[prop-decorator]
    @property
    def turns_remaining(self) -> int:
        return max(0, self.turn_budget - self.turns_used)


class AdvanceView(View):
    number: int
    status: GoalStatus
    verdict: VerdictView | None
    paused_reason: str | None
    turns_used: int
    checks: list[CheckView]
    usage: UsageView
    next_turn_id: str | None
    created_at: Time
