"""Asking a reviewer or judge, within its context."""

from collections.abc import Callable
from dataclasses import dataclass

from app.agents.interface import Question
from app.agents.reading import ReviewTools
from app.core.digest import Message
from app.core.failures import ContextTooLong, ContextTooSmall, NoRoom
from app.core.review.parts import VERDICT_CHARS
from app.core.review.sizing import ASSUMED_CONTEXT_TOKENS, Room, smaller_context
from app.core.text import clip, size_of
from app.llm.tool_use import Toolbox
from app.supervisor.step_context import StepContext

UNREADABLE_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Brief[Reading]:
    """What an adviser is there for."""

    instructions: str
    retry: str  # asked once, if a reply is unreadable
    read: Callable[[str], Reading | None]


@dataclass(frozen=True, slots=True)
class Consultation[Reading]:
    reading: Reading | None  # None if the reply was unreadable twice
    history: tuple[Message, ...]
    conversation: str | None


class Consultant[Reading]:
    """`first_turn` is the first whose work it is asked about."""

    def __init__(
        self,
        step: StepContext,
        name: str,
        brief: Brief[Reading],
        first_turn: int,
        learned_tokens: int | None = None,
    ) -> None:
        self._step, self._name, self._brief = step, name, brief
        self._adviser = step.service.roster.adviser(name, step.workspace)
        self._tools = ReviewTools(step.workspace.files(None), step.workspace.files(first_turn))
        self._tokens = (
            learned_tokens or self._adviser.context_tokens(step.lease.stop) or ASSUMED_CONTEXT_TOKENS
        )
        self.at_once = self._adviser.at_once

    def room(self, history: tuple[Message, ...] = ()) -> int:
        """The bytes that the next question may take."""
        return Room.of(self._tokens).for_question(self._size(history))

    def within_context[Result](
        self, attempt: Callable[[], Result], on_learned: Callable[[int], None] = lambda _: None
    ) -> Result:
        """Repeats the attempt with less room, for as long as the model cannot read a question whole."""
        refused = ""
        while True:
            try:
                with self._step.timed():
                    return attempt()
            except ContextTooLong as refusal:
                self._tokens = smaller_context(self._tokens, refusal.sent_bytes, refusal.read_tokens)
                refused = f" {refusal}"
                on_learned(self._tokens)
            except NoRoom as no_room:
                raise ContextTooSmall(
                    f"{no_room} does not fit the context of {self._name!r}, "
                    f"taken to be {self._tokens:,} tokens. "
                    "Give the model a larger context and state it as context_tokens in its table, "
                    f"or use another.{refused}"
                ) from None

    def ask(
        self, question: str, history: tuple[Message, ...] = (), conversation: str | None = None
    ) -> Consultation[Reading]:
        """Any thread may ask."""
        step, reading = self._step, None
        for text in (question, self._brief.retry):
            history = (*history, Message("user", text))
            asked = Question(self._brief.instructions, history, conversation, self._toolbox())
            try:
                reply = self._adviser.ask(asked, step.spend, step.lease.stop)
            except ContextTooLong as refusal:
                refusal.sent_bytes = self._size(history)
                raise
            said, conversation = step.safe(reply.text), reply.conversation
            reading = self._brief.read(said)
            kept = clip(said, UNREADABLE_CHARS if reading is None else VERDICT_CHARS)
            history = (*history, Message("assistant", kept.strip() or "(no reply)"))
            if reading is not None:
                break
        return Consultation(reading, history, conversation)

    def _size(self, history: tuple[Message, ...]) -> int:
        return size_of(self._brief.instructions) + sum(size_of(message.text) for message in history)

    def _toolbox(self) -> Toolbox | None:
        tools, room = self._tools, Room.of(self._tokens).tools
        functions: tuple[Callable[..., str], ...] = (
            tools.read_file,
            tools.read_old_file,
            tools.search,
            tools.search_old,
        )
        return Toolbox(functions, room, self._step.safe) if room else None
