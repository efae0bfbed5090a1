"""What the supervisor needs from whoever works and whoever reviews."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Protocol

from app.core.digest import Message
from app.core.performer import Performer
from app.core.usage import Usage
from app.llm.tool_use import Toolbox

INSTALL_CALL = "autopilot-install"  # the id of the tool call that shows the service's own install
FRESH_START_CALL = "autopilot-fresh-start"  # how the id starts of one that shows a full context


@dataclass(frozen=True, slots=True)
class RunRequest:
    prompt: str
    conversation: str | None  # the one to resume; None starts a new one
    plan_mode: bool
    secrets: Sequence[str] = field(default=(), repr=False)  # blanked, beside the agent's own keys
    briefing: str = ""  # the conversation has had it, so it is repeated only after a recap


@dataclass(frozen=True, slots=True)
class RunResult:
    plan: str | None = None  # the plan that the run submitted
    plan_mode: bool = False  # whether the agent is still in plan mode
    cut_off: bool = False  # its last message ended at one of its own limits
    killed: tuple[str, ...] = ()  # the commands that it left running, which were ended


class RunObserver(Protocol):
    """Told of a run as it goes, from any thread, so that a failed run still leaves its traces.

    All text is fit to be stored and shown.
    """

    def conversation(self, conversation: str, performer: Performer) -> None:
        """The conversation's id and who has it, before the prompt is sent. Saved before this returns."""

    def text(self, text: str) -> None: ...

    def thinking(self, text: str) -> None: ...

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None: ...

    def tool_result(self, call_id: str, failed: bool, output: str) -> None: ...

    def spent(self, usage: Usage) -> None:
        """An amount to add. A finished run whose spend is not known reports the unknown parts as None."""


class Agent(Protocol):
    def run(self, request: RunRequest, observer: RunObserver, stop: Event) -> RunResult:
        """Raises Outage, Fault or Stopped. However it ends, no process of the run is left."""


@dataclass(frozen=True, slots=True)
class Question:
    instructions: str
    messages: Sequence[Message]  # the last is the one to answer
    conversation: str | None = None
    toolbox: Toolbox | None = None  # for a model; an agent has tools of its own


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    conversation: str | None = None  # set by an agent, which keeps the earlier messages itself


class Adviser(Protocol):
    """A reviewer or judge: a model, or an agent that cannot write."""

    @property
    def at_once(self) -> int:
        """How many questions it may be asked side by side."""

    def warm_up(self) -> None:
        """Begin what the first question would else wait for, and return at once."""

    def context_tokens(self, stop: Event) -> int | None:
        """None if that is not known."""

    def ask(self, question: Question, spend: Callable[[Usage], None], stop: Event) -> Reply:
        """Raises Outage, Fault or Stopped; and ContextTooLong unless it read the whole question."""
