"""Sessions, turns and goals as clients see them: in replies, frames and notifications."""

from datetime import UTC, datetime
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, computed_field, create_model

from app.core.causes import Cause
from app.core.doubts import Doubt
from app.core.evidence import Obstacle, TestSummary
from app.core.frames import Frame
from app.core.goal import Goal, GoalStatus, PauseCause
from app.core.judgement import CriterionVerdict
from app.core.options import OPTIONS, Project, SessionOptions
from app.core.outcomes import Origin, Outcome
from app.core.subgoals import Family, Subgoal, SubgoalState
from app.core.tally import Tally
from app.core.usage import ShownUsage, Usage
from app.store.records import Failure, PendingPlan, Session, SessionOutcome, SessionStatus, Stage, TurnStatus
from app.supervisor.record.result import detail, result_line

Time = Annotated[datetime, BeforeValidator(lambda seconds: datetime.fromtimestamp(seconds, UTC))]


UsageView = Annotated[ShownUsage, BeforeValidator(Usage.shown)]


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class CheckView(View):
    command: str
    exit_code: int
    output: str
    guard: bool
    tests: TestSummary | None = Field(description="Null without results by test.")
    obstacles: list[Obstacle] = Field(
        validation_alias="blockers", description="What this check holds against approval."
    )
    failed_before: bool = Field(description="It fails as it did before the work, and in nothing new.")


class PlanView(View):
    generation: int
    text: str
    outcome: Outcome | None = Field(description="Of the turn that submitted it. Null while that goes on.")
    cause: Cause | None = Field(description="`plan_open` if the reviewer has no objection.")
    reason: str | None = Field(description="The reviewer's objection, or why there is no verdict.")


class VerdictView(View):
    ok: bool
    impossible: bool
    reason: str
    wait_seconds: float
    criteria: list[CriterionVerdict]


def _options_view() -> type[View]:
    shown: dict[str, Any] = {
        f"{name}_": (kind, Field(alias=name, description=OPTIONS[name].help))  # "copy" is pydantic's own
        for name, kind in get_type_hints(SessionOptions).items()
        if name in OPTIONS and not OPTIONS[name].secret
    }
    return create_model("OptionsView", __base__=View, **shown)


class SessionView(_options_view()):  # type: ignore[misc]
    id: str
    project: Project = Field(description="What it took from `.autopilot.toml`, or found by itself.")
    status: SessionStatus
    stage: Stage = Field(description="`needs_you` also covers a failure that nobody has dismissed.")
    title: str = Field(description="The start of the first prompt.")
    result: str = Field(description="How it stands, in one line of plain text.")
    detail: str = Field(description="Why its work failed, or else what it did. It may hold Markdown.")
    doubts: list[Doubt] = Field(description="What is known against the work in its files, worst first.")
    attention: str | None = Field(description="Why a person is needed.")
    cause: Cause | None = Field(description="A code for `attention`.")
    failure: Failure | None = Field(description="How its latest work went wrong, if it did.")
    last_outcome: SessionOutcome | None = Field(
        description="Of its latest goal, rollback or turn outside a goal."
    )
    pending_plan: PlanView | None
    drafting: bool = Field(description="Plan mode is on. The next turn leaves it, unless it sets `plan`.")
    turn_id: str | None = Field(description="The turn that is running, or next.")
    last_turn: int = Field(description="The number of its latest turn.")
    goal_id: str | None = Field(description="The goal that is active or paused.")
    parent_id: str | None = Field(description="Of a subgoal's session: the one that its work lands in.")
    family: Family | None = Field(description="How the subgoals of its latest split goal stand.")
    created_at: Time
    updated_at: Time

    @classmethod
    def of(cls, session: Session, plan: PendingPlan | None) -> SessionView:
        fields = {
            name: getattr(record, name) for record in (session.options, session) for name in record.__slots__
        }
        cause = session.attention_cause if session.attention else None
        tally = session.tally or Tally()
        fields |= {
            "result": result_line(session, tally),
            "detail": detail(session, tally),
            "doubts": tally.doubts,
        }
        view: SessionView = cls.model_validate(
            fields | {"pending_plan": plan, "drafting": session.memory.planning, "cause": cause}
        )
        return view


class TurnView(View):
    id: str
    session_id: str
    number: int
    origin: Origin
    goal_id: str | None
    prompt: str
    reverts_from: int | None = Field(description="Of a rollback: the number of the first turn it reverted.")
    status: TurnStatus
    outcome: Outcome | None
    reason: str | None
    cause: Cause | None = Field(description="A code for the reason.")
    rounds: int
    checks: list[CheckView]
    usage: UsageView = Field(description="Known once the turn has finished.")
    files_changed: int
    files: list[str]
    tampered: list[str] = Field(
        description="Protected paths that were not as the user left them, after its runs."
    )
    doubts: list[Doubt] = Field(description="What is known against the result, worst first.")
    summary: str | None = Field(description="The agent's last message.")
    review: str | None = Field(description="The reviewer's last words on the work.")
    branch: str | None
    commit: str | None
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class SubgoalView(View):
    number: int
    intent: str
    criteria: list[str]
    checks: list[str]
    after: list[int]
    state: SubgoalState
    reason: str | None = Field(description="Why it stopped short, or was last sent back.")
    session_id: str | None = Field(description="Null until it starts.")
    goal_id: str | None
    turn_id: str | None = Field(description="The parent's turn that lands it.")
    turns_taken: int
    files_changed: int = Field(description="By its landing.")
    usage: UsageView


class SubgoalUpdated(SubgoalView, Frame, type="subgoal_updated", overview=True):
    """In the parent's stream: one of its goal's `subgoals` has changed."""

    parent_goal_id: str

    @classmethod
    def of(cls, goal: Goal, subgoal: Subgoal) -> SubgoalUpdated:
        fields = {name: getattr(subgoal, name) for name in SubgoalView.model_fields}
        return cls.model_validate(fields | {"parent_goal_id": goal.id})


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
    turns_taken: int = Field(description='Its finished turns. `turns_used` counts those judged "not yet".')
    token_budget: int | None
    cost_budget_usd: float | None
    time_budget_s: float | None
    paused_reason: str | None
    paused_cause: PauseCause | None
    cause: Cause | None = Field(description="A finer code for the pause.")
    last_verdict: VerdictView | None
    doubts: list[Doubt] = Field(description="What is known against the result, worst first.")
    usage: UsageView = Field(description="With that of its subgoals.")
    parent_goal_id: str | None
    subgoals: list[SubgoalView]
    split: bool = Field(description="Its agent drafts the subgoals. It turns off if the goal is too small.")
    parallel: int
    created_at: Time

    @computed_field  # type: ignore[prop-decorator]
    @property
    def turns_remaining(self) -> int:
        return max(0, self.turn_budget - self.turns_used)


class GoalUpdated(GoalView, Frame, type="goal_updated", overview=True):
    """The goal has changed. Its usage also grows while a turn runs, without this frame."""


class StreamGap(BaseModel, Frame, type="stream_gap"):
    """Redis lost its data, and any frames in this range. This one's number is `to`."""

    from_: int = Field(serialization_alias="from")
    to: int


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
