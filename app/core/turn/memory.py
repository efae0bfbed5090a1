"""What one turn hands to the next. It is stored with the session."""

from dataclasses import dataclass

from app.core.causes import Reason
from app.core.evidence import CheckResult
from app.core.fallback import Limit
from app.core.hosts import Blocked


@dataclass(frozen=True, slots=True)
class Matter:
    """A question, or a failure with more turns queued behind it. Only a turn sent after it attends to it."""

    request: str
    reason: Reason
    last_turn: int  # the highest that had been accepted by then


@dataclass(frozen=True, slots=True)
class Memory:
    conversation: str | None = None
    checks: tuple[CheckResult, ...] = ()  # each one's latest result
    just_checked: bool = False  # they are the last turn's, and no resume or user's advance has come since
    baseline_turn: int = 0  # the first turn whose work the baseline lacks; 0 if it lacks none
    runs_without_program: int = 0  # in a row, after which a check could not find its program
    told_of_waiver: bool = False  # the goal's last advance told the agent that only a waiver is missing
    last_words: str = ""
    unfinished: tuple[str, str] | None = None  # the request of a turn that stopped short, and why
    unapproved_since: int = 0  # the first of the latest turns that all stopped short of approval
    unheard: tuple[str, ...] = ()  # requests whose turns failed before the agent was prompted
    rollbacks: tuple[str, ...] = ()  # described; those since the agent was last prompted
    matters: tuple[Matter, ...] = ()
    findings: tuple[str, ...] = ()  # the reviewer's objections that no later review has cleared
    limits: tuple[Limit, ...] = ()  # that the agent and its fallbacks have reached
    blocked: tuple[Blocked, ...] = ()  # the hosts that the last turn was refused
    planning: bool = False  # the newest turn, be it queued, running or over, is in plan mode
