"""All that a running turn knows. It is saved in Redis after every step, so that any worker can go on."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from app.agents.interface import RunResult
from app.core.cycle import Cycle
from app.core.digest import Message, RunReport
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.options import SessionOptions
from app.core.usage import Usage
from app.core.waiting import Wait


@dataclass(slots=True)
class Progress:
    turn_id: str
    number: int
    goal_id: str | None
    options: SessionOptions  # with the goal's checks added
    cycle: Cycle
    conversation: str | None
    known_checks: tuple[CheckResult, ...]  # their results before this turn
    missed: str = ""  # a note for the first run, of what happened since the agent was last prompted
    unapproved_since: int = 0  # the first earlier turn whose changes the reviewer has still to see
    prepared: bool = False
    briefed: bool = False  # whether the conversation has been told of these checks
    runs: int = 0  # finished ones
    run_begun: bool = False
    prompt_sent: bool = False  # so a repeat of this run is told of the interruption
    activity: str = ""
    last_words: str = ""
    ran: RunResult | None = None  # a run that has ended, and whose evidence is still to be taken
    plan_mode: bool = False
    unreviewed: tuple[RunReport, ...] = ()
    changes: Changes = field(default_factory=Changes)
    evidence: Evidence = field(default_factory=Evidence)
    review_history: tuple[Message, ...] = ()
    review_conversation: str | None = None
    usage: Usage = field(default_factory=Usage)
    over_budget: bool = False
    wait: Wait | None = None
    shown_wait: Wait | None = None

    @property
    def agent_prompted(self) -> bool:
        return self.prompt_sent or self.runs > 0

    @property
    def task(self) -> str:
        round_ = self.cycle.round
        return f"run_round {self.turn_id} {round_}" if round_ else f"run_turn {self.turn_id}"

    def dump(self) -> bytes:
        return _ADAPTER.dump_json(self)

    @staticmethod
    def load(saved: bytes) -> "Progress":
        return _ADAPTER.validate_json(saved)


_ADAPTER = TypeAdapter(Progress)
