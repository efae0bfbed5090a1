"""What an agent says on its way to the observer: bounded, storable and free of keys."""

from collections.abc import Callable, Sequence

from app.agents.interface import RunObserver
from app.core.activity import Excerpt, describe_tool_call, describe_tool_result
from app.core.failures import Fault
from app.core.text import clean, clip, redact, undecided_tail
from app.core.usage import Usage

LONGEST_TITLE = 300
LONGEST_DETAIL = 4000
LONGEST_REPLY = 256 * 1024
MOST_TEXT = 8 * 1024 * 1024  # every character becomes part of a stored frame
LONGEST_STEPS = 12_000
INTERRUPTED = "Interrupted: the run was stopped."


class Report:
    def __init__(self, agent: str, observer: RunObserver, secrets: Sequence[str]) -> None:
        self._agent = agent
        self._observer = observer
        self._secrets = secrets
        self.steps = Excerpt(LONGEST_STEPS)  # for a recap, should the run be cut off
        self.used_tools = False
        self._length = 0
        self._earlier = ""
        self._latest: list[str] = []
        self._held = ""
        self._held_for: Callable[[str], None] = observer.text

    @property
    def reply(self) -> str:
        """The last message: what came before it was commentary."""
        return self.safe("".join(self._latest), LONGEST_REPLY).strip() or self._earlier

    def safe(self, text: str, limit: int = LONGEST_DETAIL) -> str:
        return clean(clip(redact(text, self._secrets), limit))

    def text(self, text: str) -> None:
        if text:
            self._stream(self._observer.text, text)
            self._latest.append(text)

    def thinking(self, text: str) -> None:
        if text:
            self._stream(self._observer.thinking, text)

    def flush(self) -> None:
        held, self._held = self._held, ""
        if held:
            self._held_for(clean(held))

    def end_message(self) -> None:
        self.flush()
        self._earlier = self.reply
        if self._latest:
            self.steps.add(f"{self._earlier}\n")
        self._latest.clear()

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None:
        self.flush()
        title, arguments = self.safe(title, LONGEST_TITLE), self.safe(arguments)
        self.used_tools = True
        self.steps.add(describe_tool_call(title, arguments))
        self._observer.tool_call(self.safe(call_id, LONGEST_TITLE), title, kind, arguments)

    def tool_result(self, call_id: str, failed: bool, output: str) -> None:
        output = self.safe(output)
        self.steps.add(describe_tool_result(failed, output))
        self._observer.tool_result(self.safe(call_id, LONGEST_TITLE), failed, output)

    def spent(self, usage: Usage) -> None:
        self._observer.spent(usage)

    def _stream(self, show: Callable[[str], None], text: str) -> None:
        """A model says a key in several pieces, so an end that could begin one waits for the next piece."""
        self._length += len(text)
        if self._length > MOST_TEXT:
            raise Fault(
                f"The agent {self._agent!r} printed more than {MOST_TEXT >> 20} MiB of text in one run."
            )
        if show != self._held_for:
            self.flush()
        text = redact(self._held + text, self._secrets)
        cut = len(text) - undecided_tail(text, self._secrets)
        self._held, self._held_for = text[cut:], show
        if cut:
            show(clean(clip(text[:cut], LONGEST_REPLY)))
