"""What can happen to a running turn."""

from dataclasses import dataclass

from app.core.cycle import Halted, Plan, PlanSettled
from app.core.digest import Message
from app.core.doubts import Doubt
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.fallback import Limit
from app.core.hosts import Blocked
from app.core.options import SessionOptions
from app.core.performer import Performer
from app.core.review.coverage import Coverage
from app.core.review.parts import ReviewedPart
from app.core.usage import Usage
from app.core.verdicts import Verdict
from app.core.waiting import Wait

# Within a step.


@dataclass(frozen=True, slots=True)
class Spent:
    usage: Usage
    charged: bool = False  # the goal has it already


@dataclass(frozen=True, slots=True)
class AgentPrompted:
    conversation: str
    performer: Performer


@dataclass(frozen=True, slots=True)
class LimitReached:
    limit: Limit
    successor: str | None  # the agent that takes over


@dataclass(frozen=True, slots=True)
class AgentStopped:
    """However the attempt ended."""

    activity: str
    last_words: str
    summary: str


@dataclass(frozen=True, slots=True)
class PartReviewed:
    part: ReviewedPart
    total: int


@dataclass(frozen=True, slots=True)
class ContextLearned:
    tokens: int


@dataclass(frozen=True, slots=True)
class HostBlocked:
    blocked: Blocked


@dataclass(frozen=True, slots=True)
class Delayed:
    wait: Wait


@dataclass(frozen=True, slots=True)
class OptionsChanged:
    options: SessionOptions


# At the end of a step.


@dataclass(frozen=True, slots=True)
class Prepared:
    baseline: tuple[CheckResult, ...] = ()  # of the checks that need no new measurement
    doubts: tuple[Doubt, ...] = ()
    fingerprint: str = ""


@dataclass(frozen=True, slots=True)
class BaselineMeasured:
    checks: tuple[CheckResult, ...]


@dataclass(frozen=True, slots=True)
class AgentFinished:
    plan: str | None
    plan_mode: bool
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True, slots=True)
class SnapshotTaken:
    run: Changes
    turn: Changes
    tampered: tuple[str, ...]
    fingerprint: str = ""
    doubts: tuple[Doubt, ...] = ()  # if there is no check to find them


@dataclass(frozen=True, slots=True)
class PlanStored:
    plan: Plan


@dataclass(frozen=True, slots=True)
class ChecksFinished:
    evidence: Evidence
    changes: Changes  # the turn's, which a check may have added to
    fingerprint: str = ""


@dataclass(frozen=True, slots=True)
class WaiversApplied:
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class ReviewerAnswered:
    verdict: Verdict | None  # None if the reply was unreadable twice
    history: tuple[Message, ...]
    conversation: str | None
    coverage: Coverage


StepNews = (
    Spent
    | OptionsChanged
    | AgentPrompted
    | LimitReached
    | AgentStopped
    | PartReviewed
    | ContextLearned
    | HostBlocked
    | Delayed
)
StepResult = (
    Prepared
    | BaselineMeasured
    | AgentFinished
    | SnapshotTaken
    | PlanStored
    | ChecksFinished
    | ReviewerAnswered
    | WaiversApplied
    | PlanSettled
    | Halted
)
Event = StepNews | StepResult
