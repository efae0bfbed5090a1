"""All that a running turn knows. It is saved as it goes, so that any worker can go on with it."""

from dataclasses import dataclass, field
from typing import Literal

from app.core.commits.message import CommitMessage
from app.core.cycle import Cycle, Finish, ReviewPlan, ReviewWork, Run, SettlePlan
from app.core.digest import Message, RunReport
from app.core.doubts import Doubt
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.fallback import Limit
from app.core.hosts import Blocked
from app.core.options import SessionOptions
from app.core.performer import Performer
from app.core.review.coverage import Coverage
from app.core.review.parts import ReviewedPart
from app.core.tasks import turn_task
from app.core.usage import Usage
from app.core.verdicts import Verdict
from app.core.waiting import Wait

# The steps that make up one of the cycle's runs, in their order. Only a turn's first run has the first two.


@dataclass(frozen=True, slots=True)
class Prepare:
    kind: Literal["prepare"] = "prepare"


@dataclass(frozen=True, slots=True)
class MeasureBaseline:
    commands: tuple[str, ...]
    kind: Literal["measure_baseline"] = "measure_baseline"


@dataclass(frozen=True, slots=True)
class RunAgent:
    prompt_sent: bool = False  # if so, the next attempt is told of the interruption
    activity: str = ""  # of the earlier attempts
    kind: Literal["run_agent"] = "run_agent"


@dataclass(frozen=True, slots=True)
class TakeSnapshot:
    activity: str
    plan: str | None  # the one that the run submitted
    kind: Literal["take_snapshot"] = "take_snapshot"


@dataclass(frozen=True, slots=True)
class SubmitPlan:
    text: str
    kind: Literal["submit_plan"] = "submit_plan"


@dataclass(frozen=True, slots=True)
class RunChecks:
    kind: Literal["run_checks"] = "run_checks"


@dataclass(frozen=True, slots=True)
class ApplyWaivers:
    """It follows an approval that waives files, and comes before the approval is weighed."""

    approval: Verdict
    kind: Literal["apply_waivers"] = "apply_waivers"


RunStep = Prepare | MeasureBaseline | RunAgent | TakeSnapshot | SubmitPlan | RunChecks | ApplyWaivers
Step = RunStep | ReviewWork | ReviewPlan | SettlePlan | Finish


@dataclass(frozen=True, slots=True)
class AgentState:
    conversation: str | None = None
    missed: str = ""  # a note for the first run, of what happened since the agent was last prompted
    briefed: bool = False  # the conversation has been told of these checks
    prompted: bool = False  # in this turn
    runs: int = 0  # those that are over, with their snapshot and checks
    plan_mode: bool = False
    last_words: str = ""  # all that it said in its last run, bounded
    summary: str = ""  # its last message
    performers: tuple[Performer, ...] = ()  # of this turn's runs
    limits: tuple[Limit, ...] = ()  # that the agent and its fallbacks have reached


@dataclass(frozen=True, slots=True)
class ReviewState:
    history: tuple[Message, ...] = ()
    conversation: str | None = None  # set if the reviewer is an agent
    commit_message: CommitMessage | None = None  # that came with its last approval
    unseen_runs: tuple[RunReport, ...] = ()
    unseen_files: tuple[str, ...] = ()  # the first that runs have changed since the last review of the work
    unapproved_since: int = 0  # the first earlier turn whose changes no review has approved
    coverage: Coverage = field(default_factory=Coverage)
    parts: tuple[ReviewedPart, ...] = ()  # of a review in parts that is under way
    context_tokens: int | None = None  # if learned from the model's refusals
    findings: tuple[str, ...] = ()  # the reviewer's objections that no later review has cleared
    last_words: str | None = None  # of its last verdict on the work; None if it has given none


@dataclass(frozen=True, slots=True)
class WorkState:
    prepared: bool = False
    cut_off: bool = False  # the turn ended in mid-run, so `changes` may lack some
    baseline: tuple[CheckResult, ...] = ()  # the checks' results before the work that is not yet approved
    earlier_turn: int = 0  # the first of that work, unless it is this turn
    standing_doubts: tuple[Doubt, ...] = ()  # known before the first run
    blocked: tuple[Blocked, ...] = ()  # the hosts that its programs were refused
    runs_without_program: int = 0
    folder_states: tuple[str, ...] = ()  # under a goal: fingerprints before the turn, and after its last run
    changes: Changes = field(default_factory=Changes)
    evidence: Evidence = field(default_factory=Evidence)


@dataclass(frozen=True, slots=True)
class TurnState:
    id: str
    number: int
    goal_id: str | None
    options: SessionOptions  # with the goal's checks added
    cycle: Cycle
    run_step: RunStep | None  # set while the cycle asks for a run, or waivers are applied
    agent: AgentState = field(default_factory=AgentState)
    review: ReviewState = field(default_factory=ReviewState)
    work: WorkState = field(default_factory=WorkState)
    usage: Usage = field(default_factory=Usage)
    uncharged: Usage = field(default_factory=Usage)  # the part of it that the goal's usage still lacks
    wait: Wait | None = None  # the present step's outage
    format: Literal[2] = 2

    @property
    def step(self) -> Step:
        step = self.run_step or self.cycle.step
        assert not isinstance(step, Run)
        return step

    @property
    def run(self) -> Run:
        """The run that is under way."""
        assert isinstance(self.cycle.step, Run)
        return self.cycle.step

    @property
    def baseline_turn(self) -> int:
        """The baseline is the folder without the work of this turn and later ones."""
        return self.work.earlier_turn or self.number

    @property
    def run_number(self) -> int:
        return self.agent.runs + 1

    @property
    def task(self) -> str:
        return turn_task(self.id, self.cycle.round)
