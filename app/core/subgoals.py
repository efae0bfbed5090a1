"""The parts of a split goal, and what makes a list of them sound."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from app.core.failures import Invalid
from app.core.text import on_one_line
from app.core.usage import Usage

MOST_SUBGOALS = 100
PARALLEL = 3
TITLE_CHARS = 80

SubgoalState = Literal[
    "waiting",  # to be started or resumed
    "working",
    "ready",  # it is met, and waits to land
    "landing",
    "landed",
    "rolled_back",
    "asks",  # its goal is paused for an answer
    "paused",  # for another cause
    "stopped",  # its goal is abandoned or impossible
]
UNDER_WAY = ("working", "ready", "landing")
STOPPED_SHORT = ("asks", "paused", "stopped")


@dataclass(frozen=True, slots=True)
class Subgoal:
    """A row in its parent's goal. It is written in the same transaction as the goal that it tells of."""

    number: int  # from 1
    intent: str
    criteria: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    after: tuple[int, ...] = ()
    state: SubgoalState = "waiting"
    session_id: str | None = None
    goal_id: str | None = None
    reason: str | None = None  # why it stopped short, or was sent back
    turns_taken: int = 0
    usage: Usage = field(default_factory=Usage)
    turn_id: str | None = None  # the parent's turn that lands it
    files_changed: int = 0
    landing_by: str = ""  # the lease of the latest attempt, which alone may record its result

    @property
    def has_landed(self) -> bool:
        """A rollback is the user's decision, and nothing lands again over it."""
        return self.state in ("landed", "rolled_back")

    @property
    def title(self) -> str:
        return title_of(self.intent)


@dataclass(frozen=True, slots=True)
class Family:
    """What a session's row knows of its latest split goal."""

    goal_id: str
    total: int
    landed: int = 0
    stopped_short: int = 0
    rolled_back: int = 0  # of those that landed

    @classmethod
    def of(cls, goal_id: str, subgoals: Sequence[Subgoal]) -> Family:
        landed = sum(each.has_landed for each in subgoals)
        stopped_short = sum(each.state in STOPPED_SHORT for each in subgoals)
        rolled_back = sum(each.state == "rolled_back" for each in subgoals)
        return cls(goal_id, len(subgoals), landed, stopped_short, rolled_back)


def title_of(intent: str) -> str:
    line = " ".join(intent.strip().partition("\n\n")[0].split())
    return on_one_line(line if len(line) <= TITLE_CHARS else f"{line[:TITLE_CHARS]}…", TITLE_CHARS + 1)


def check_subgoals(subgoals: Sequence[Subgoal], need_checks: bool) -> None:
    """Raises Invalid, with the cause."""
    if problem := _problem(subgoals, need_checks):
        raise Invalid(problem, "subgoals")


def _problem(subgoals: Sequence[Subgoal], need_checks: bool) -> str | None:
    total = len(subgoals)
    if not total:
        return "The list of subgoals is empty."
    if total > MOST_SUBGOALS:
        return f"There are {total} subgoals, and a goal can have at most {MOST_SUBGOALS}."
    for each in subgoals:
        if unknown := [number for number in each.after if not 1 <= number <= total]:
            return f"Subgoal {each.number} comes after {unknown[0]}, but the numbers go from 1 to {total}."
        if need_checks and not each.checks:
            return f'Subgoal {each.number} has no check of its own, which the judge "checks" needs.'
    try:
        TopologicalSorter({each.number: each.after for each in subgoals}).prepare()
    except CycleError as error:
        return f"`after` holds a cycle: {' after '.join(map(str, reversed(error.args[1])))}."
    return None
