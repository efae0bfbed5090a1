"""Turns a run, as it goes, into frames for listeners and an excerpt for the reviewer."""

from app.core.activity import Excerpt, describe_tool_call, describe_tool_result
from app.core.frames import Delta, Frame, RunEnd, TextDelta, ThinkingDelta, ToolCall, ToolResult
from app.core.performer import Performer
from app.core.text import without_colour
from app.core.turn.events import AgentPrompted, AgentStopped
from app.core.usage import CUT_OFF_USAGE, Usage
from app.live.lease import DELTA_CHARS
from app.supervisor.turn.running import RunningTurn

STREAMED_CHARS = 32_000_000
FRAME_OVERHEAD_CHARS = 50
LAST_WORDS_CHARS = 6000


class Recorder:
    def __init__(self, turn: RunningTurn, earlier_activity: str) -> None:
        self._turn = turn
        self._room = STREAMED_CHARS
        self._usage = Usage()
        self._activity = Excerpt()
        self._activity.add(earlier_activity)
        self._words = Excerpt(LAST_WORDS_CHARS)
        self._message = Excerpt(LAST_WORDS_CHARS)  # the latest
        self._message_ended = False

    def conversation(self, conversation: str, performer: Performer) -> None:
        turn = self._turn
        turn.apply(AgentPrompted(conversation, performer))
        if turn.state.options.autopilot and turn.state.run_number == 1:  # while the agent works
            turn.service.roster.adviser(turn.state.options.reviewer, turn.workspace).warm_up()

    def text(self, text: str) -> None:
        self._activity.add(without_colour(text))
        self._words.add(text)
        if self._message_ended and text.strip():
            self._message, self._message_ended = Excerpt(LAST_WORDS_CHARS), False
        self._message.add(text)
        self._stream(TextDelta, text)

    def thinking(self, text: str) -> None:
        self._stream(ThinkingDelta, text)

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None:
        self._activity.add(describe_tool_call(title, arguments))
        self._words.add("\n")
        self._message_ended = True
        self._emit(ToolCall(call_id, title, kind, arguments), len(title) + len(arguments))

    def tool_result(self, call_id: str, failed: bool, output: str) -> None:
        self._activity.add(describe_tool_result(failed, output))
        self._emit(ToolResult(call_id, failed, output), len(output))

    def spent(self, usage: Usage) -> None:
        self._usage += usage
        self._turn.spend(usage)

    def close(self, completed: bool) -> None:
        turn = self._turn
        had_begun = self._room < STREAMED_CHARS or turn.lease.stop.is_set()  # not just refused at once
        if had_begun and not completed:
            self.spent(CUT_OFF_USAGE)
        turn.apply(AgentStopped(str(self._activity), str(self._words).strip(), str(self._message).strip()))
        turn.lease.emit(RunEnd(turn.state.run_number, completed, self._usage.shown()))

    def _stream(self, kind: type[Delta], text: str) -> None:
        for start in range(0, len(text), DELTA_CHARS):
            piece = text[start : start + DELTA_CHARS]
            self._emit(kind(piece), len(piece))

    def _emit(self, frame: Frame, chars: int) -> None:
        if self._room <= 0:
            return
        self._turn.lease.emit(frame)
        self._room -= chars + FRAME_OVERHEAD_CHARS
        if self._room <= 0:
            self._turn.lease.emit(TextDelta("\n[The rest of this run's output is not shown.]\n"))
