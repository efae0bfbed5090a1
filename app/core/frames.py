"""The `data` of each kind of frame. The docstrings go into the OpenAPI document."""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from app.core.causes import Cause
from app.core.doubts import Doubt, DoubtKind
from app.core.evidence import CheckResult, Obstacle, TestSummary, UnkeptPath
from app.core.outcomes import Origin, Outcome
from app.core.performer import Payer
from app.core.usage import ShownUsage

CheckStage = Literal["baseline", "run", "goal", "landing"]
RunPurpose = Literal["request", "fix", "revision", "implement"]
PlanDecision = Literal["accepted", "rejected", "superseded"]
Decider = Literal["user", "reviewer"]

FRAME_KINDS: dict[str, type[Frame]] = {}


class Frame:
    """A frame before it gets its number. `overview` ones also go to the websocket for all sessions."""

    type: ClassVar[str]
    overview: ClassVar[bool]

    def __init_subclass__(cls, type: str = "", overview: bool = False) -> None:
        super().__init_subclass__()
        if type:
            cls.type, cls.overview = type, overview
            FRAME_KINDS[type] = cls


@dataclass(frozen=True)
class TurnQueued(Frame, type="turn_queued", overview=True):
    """A turn was accepted. `preview` is its prompt, cut to about 600 characters."""

    number: int
    origin: Origin
    preview: str


@dataclass(frozen=True)
class TurnStarted(Frame, type="turn_started", overview=True):
    """A worker has begun the turn."""

    number: int
    origin: Origin


@dataclass(frozen=True)
class TurnWaiting(Frame, type="turn_waiting", overview=True):
    """The turn waits, or without one the goal's judge. `until` is null while the folder is taken."""

    until: datetime | None
    reason: str


@dataclass(frozen=True)
class TurnFinished(Frame, type="turn_finished", overview=True):
    """Exactly one a turn, even if it never started."""

    outcome: Outcome
    reason: str | None
    cause: Cause | None
    rounds: int
    files_changed: int
    tampered: tuple[str, ...]
    doubts: tuple[Doubt, ...]
    branch: str | None
    commit: str | None
    usage: ShownUsage


@dataclass(frozen=True)
class TurnDismissed(Frame, type="turn_dismissed", overview=True):
    """A cancel dismissed the reason for which a person was needed."""


@dataclass(frozen=True)
class RunStart(Frame, type="run_start"):
    """The agent is about to be prompted."""

    run: int
    purpose: RunPurpose
    plan_mode: bool
    resumed: bool
    prompt: str


@dataclass(frozen=True)
class AgentReady(Frame, type="agent_ready"):
    """Who carries out this run. Null means unknown. Not sent if it would only name the session's agent."""

    agent: str
    model: str | None
    effort: str | None
    paid_by: Payer | None


@dataclass(frozen=True)
class AgentLimited(Frame, type="agent_limited"):
    """An agent with fallbacks is at a usage limit. `successor` takes over; without one the turn waits."""

    agent: str
    reason: str
    until: datetime | None
    successor: str | None


@dataclass(frozen=True)
class Delta(Frame):
    text: str


class TextDelta(Delta, type="text_delta"):
    """A piece of what the agent says."""


class ThinkingDelta(Delta, type="thinking_delta"):
    """A piece of the agent's reasoning."""


@dataclass(frozen=True)
class ToolCall(Frame, type="tool_call"):
    """The agent uses a tool."""

    id: str
    title: str
    kind: str
    input: str


@dataclass(frozen=True)
class ToolResult(Frame, type="tool_result"):
    """The tool call with this id has ended."""

    id: str
    failed: bool
    output: str


@dataclass(frozen=True)
class RunEnd(Frame, type="run_end"):
    """The agent has stopped."""

    run: int
    completed: bool
    usage: ShownUsage


@dataclass(frozen=True)
class SetupStart(Frame, type="setup_start"):
    """A new clone's setup command begins."""

    command: str


@dataclass(frozen=True)
class SnapshotProgress(Frame, type="snapshot_progress"):
    """Sent each second while the snapshot before a turn is still reading files."""

    done_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class NotKept(Frame, type="not_kept"):
    """Sent before a run if no snapshot holds some paths. `paths` has the first 50 of `count`."""

    count: int
    paths: tuple[UnkeptPath, ...]

    @classmethod
    def of(cls, paths: tuple[UnkeptPath, ...]) -> NotKept:
        return cls(len(paths), paths[:50])


@dataclass(frozen=True)
class DoubtRaised(Frame, type="doubt"):
    """A doubt that cannot wait: one known before the agent starts, or a host that was just refused."""

    kind: DoubtKind
    text: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class CheckStart(Frame, type="check_start"):
    """A check begins: before the work, after a run, for the judge, or on a subgoal's merged work."""

    command: str
    stage: CheckStage


@dataclass(frozen=True)
class CheckEnd(Frame, type="check_result"):
    """A check has ended. After a waiver its result is sent again, as it then stands."""

    command: str
    exit_code: int
    output: str
    stage: CheckStage
    guard: bool = False
    tests: TestSummary | None = None
    obstacles: tuple[Obstacle, ...] = ()
    failed_before: bool = False

    @classmethod
    def of(cls, check: CheckResult, stage: CheckStage) -> CheckEnd:
        obstacles = () if stage == "baseline" else check.blockers
        compared = (check.guard, check.tests, obstacles, check.failed_before)
        return cls(check.command, check.exit_code, check.output, stage, *compared)


@dataclass(frozen=True)
class ReviewStart(Frame, type="autopilot_review_start"):
    """A round's review begins."""

    round: int
    limit: int
    subject: Literal["plan", "work"]


@dataclass(frozen=True)
class ReviewPart(Frame, type="autopilot_review_part"):
    """A part of a review in parts has ended. `total` grows if the model turns out to need smaller ones."""

    round: int
    done: int
    total: int
    approved: bool


@dataclass(frozen=True)
class AutopilotPrompted(Frame, type="autopilot_prompted"):
    """The work or plan is sent back with `body`. It is `forced` if the reviewer approved over an obstacle."""

    round: int
    body: str
    forced: bool = False


@dataclass(frozen=True)
class AutopilotDone(Frame, type="autopilot_done"):
    """The work is approved."""


@dataclass(frozen=True)
class AutopilotIgnored(Frame, type="autopilot_ignored"):
    """There was nothing to review."""


@dataclass(frozen=True)
class AutopilotPlanAccepted(Frame, type="autopilot_plan_accepted"):
    """The reviewer accepted the plan, and the agent implements it next."""


@dataclass(frozen=True)
class AutopilotHuman(Frame, type="autopilot_human"):
    """A person is needed."""

    reason: str


@dataclass(frozen=True)
class AutopilotCapped(Frame, type="autopilot_capped"):
    """The rounds are used up."""

    rounds: int


@dataclass(frozen=True)
class AutopilotError(Frame, type="autopilot_error"):
    """A step failed for good."""

    message: str


@dataclass(frozen=True)
class PlanSubmitted(Frame, type="plan_submitted", overview=True):
    """The agent's plan is pending."""

    generation: int
    text: str


@dataclass(frozen=True)
class PlanResolved(Frame, type="plan_resolved", overview=True):
    """The plan is no longer pending."""

    generation: int
    decision: PlanDecision
    by: Decider
