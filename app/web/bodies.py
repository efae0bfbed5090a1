"""What requests may hold. The same models validate them and make the OpenAPI document."""

import re
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model

from app.core.failures import NotFound
from app.core.goal import GoalStatus
from app.core.options import OPTIONS, Shape
from app.core.text import clean
from app.store.records import SessionStatus, Stage
from app.workspace.interface import OnConflict

LARGEST = 2**31 - 1


def _storable(text: str) -> str:
    if clean(text) != text:
        raise ValueError("must not hold NUL or a lone surrogate")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _existing_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{20}", text):
        raise NotFound(f"Nothing has the id {clean(text[:100])!r}.")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Prose = Annotated[Text, AfterValidator(_filled)]
Short = Annotated[str, Field(max_length=200), AfterValidator(_storable)]
Name = Annotated[Short, AfterValidator(_filled)]
Line = Annotated[str, Field(max_length=16_384), AfterValidator(_storable), AfterValidator(_filled)]
Lines = Annotated[list[Line], Field(max_length=100)]
Id = Annotated[str, AfterValidator(_existing_id)]
Count = Annotated[int, Field(ge=1, le=LARGEST)]
TurnsLeftOut = Annotated[int, Field(ge=0, lt=LARGEST, description="Only the work after this turn's number.")]
Tokens = Annotated[int, Field(ge=1, le=2**53)]
Amount = Annotated[float, Field(gt=0, le=1e12)]
Seconds = Annotated[float, Field(ge=1, le=1e12)]
Label = Annotated[str, Field(max_length=400), AfterValidator(_storable)]
Metadata = Annotated[
    dict[Name, Label | bool | Annotated[int, Field(ge=-(2**53), le=2**53)] | float], Field(max_length=50)
]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)]
Variables = Annotated[
    dict[VariableName, Annotated[str, Field(max_length=32_000), AfterValidator(_storable)]],
    Field(max_length=500),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def given(self, *nullable: str) -> dict[str, Any]:
        """The fields that the client set. A null counts as left out, except in the named fields."""
        sent = self.model_dump(by_alias=True, exclude_unset=True).items()
        kept = {name: value for name, value in sent if value is not None or name in nullable}
        return {name: tuple(value) if isinstance(value, list) else value for name, value in kept.items()}


_BY_SHAPE: dict[Shape, Any] = {
    Shape.FOLDER_OR_URL: Line,
    Shape.NAME: Name | None,
    Shape.POOL: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")] | None,
    Shape.LINES: Lines | None,
    Shape.ONE_OR_MORE_LINES: Annotated[
        Lines | None, BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
    ],
    Shape.PATHS: Lines | None,
    Shape.COUNT: Count | None,
    Shape.SWITCH: bool | None,
    Shape.APPROVAL: Literal["auto", "human"] | None,
    Shape.VARIABLES: Variables | None,
    Shape.LABELS: Metadata | None,
}


def _options_body(title: str, with_fixed: bool) -> type[Body]:
    declared: dict[str, Any] = {
        f"{name}_": (  # a bare "copy" would hide a method of pydantic's
            _BY_SHAPE[option.shape],
            Field(... if name == "workspace" else None, alias=name, description=option.help),
        )
        for name, option in OPTIONS.items()
        if with_fixed or not option.fixed
    }
    return create_model(title, __base__=Body, **declared)


class NewSession(_options_body("AllOptions", with_fixed=True)):  # type: ignore[misc]
    pass


class SessionChanges(_options_body("ChangeableOptions", with_fixed=False)):  # type: ignore[misc]
    pass


class NewTurn(Body):
    prompt: Prose
    plan: bool | None = Field(None, description="Start in plan mode.")


class PlanDecision(Body):
    generation: Annotated[int, Field(ge=0, le=LARGEST)]
    feedback: Text | None = None


class Dismissal(Body):
    last_turn: Annotated[int, Field(ge=0, le=LARGEST)] = Field(description="The session's, as you saw it.")


class CommitMessageRequest(Body):
    after_turn: TurnsLeftOut = 0


class Rollback(Body):
    turn_id: Id = Field(description="The workspace returns to how it was before this turn.")
    conflicts: OnConflict = Field(
        "refuse",
        description="Where your later edits cannot be merged: 409, `keep` your version, or `overwrite`.",
    )


class GoalChanges(Body):
    criteria: Lines | None = None
    checks: Lines | None = None
    turn_budget: Count | None = Field(None, description="Default: 10.")
    token_budget: Tokens | None = None
    cost_budget_usd: Amount | None = None
    time_budget_s: Seconds | None = None


class NewSubgoal(Body):
    intent: Prose
    criteria: Lines | None = None
    checks: Lines | None = None
    after: Annotated[list[int], Field(max_length=100)] | None = Field(
        None, description="The numbers, from 1, of the subgoals that must land first."
    )


class NewGoal(GoalChanges):
    intent: Prose
    judge: Name | None = Field(None, description='A model, an agent, or "checks".')
    subgoals: list[NewSubgoal] | None = Field(None, description="From 1 to 100 parts, done side by side.")
    split: bool | None = Field(None, description="Have the agent draft the subgoals, as a plan.")
    parallel: Annotated[int, Field(ge=1, le=100)] | None = Field(
        None, description="Subgoals at once. Default: 3."
    )


class Parameters(BaseModel):
    @classmethod
    @cache
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        """flask-openapi asks for this on every request."""
        return super().model_json_schema(*args, **kwargs)


class ById(Parameters):
    id: Id


class Paged(Parameters):
    limit: int = Field(100, ge=1, le=1000)


class Newest(Paged):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,12}\.[0-9]{1,20}_[0-9a-f]{20}$")
    id_prefix: Short = ""

    @property
    def before(self) -> tuple[float, str] | None:
        created_at, _, row_id = (self.cursor or "").partition("_")
        return (float(created_at), row_id) if self.cursor else None


class SessionFilter(Newest):
    status: SessionStatus | None = None
    stage: Stage | None = Field(None, description="With it, the latest to change comes first.")
    workspace: Line | None = None
    search: Short = Field("", description="Words that its requests, folder or state must all hold.")
    parent_id: Short | None = Field(None, description="Only the sessions of this one's subgoals.")
    top_level: bool = Field(False, description="Leave out the sessions of subgoals.")
    count: bool = Field(False, description="Also give `total`, the number of sessions that match.")
    metadata: list[Annotated[Line, Field(pattern="=")]] = Field([], max_length=50, description="NAME=VALUE")


class SentRequest(Parameters):
    path: Line = Field(description="Where it was sent, from `/v1` on.")
    key: Line = Field(description="Its Idempotency-Key.")


class GoalFilter(Newest):
    status: GoalStatus | None = None
    session_id: Short | None = None
    parent_goal_id: Short | None = None


class Numbered(Paged):
    cursor: int | None = Field(None, ge=0, le=LARGEST)


class TurnFilter(Numbered):
    order: Literal["oldest", "newest"] = "oldest"


class After(Parameters):
    after: int = Field(0, ge=0, le=2**53)


class FrameFilter(After):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: int | None = Field(None, ge=0, le=2**53)


class Patience(Parameters):
    wait: float = Field(0, ge=0, le=3600, description="Seconds to wait for the turn to finish.")


class DiffFilter(Parameters):
    turn_id: Id | None = None


class LaterWork(Parameters):
    after_turn: TurnsLeftOut = 0


class Force(Parameters):
    force: bool = False
