"""Turns a run, as it goes, into frames for listeners and an excerpt for the reviewer."""

from app.core.digest import Excerpt
from app.core.frames import Frame
from app.core.text import clip
from app.core.usage import CUT_OFF_USAGE, Usage
from app.live.lease import DELTA_CHARS
from app.supervisor.step_context import StepContext
from app.supervisor.turn.state import Progress

STREAMED_CHARS = 32_000_000
FRAME_OVERHEAD_CHARS = 50
LAST_WORDS_CHARS = 6000


class Recorder:
    def __init__(self, context: StepContext, progress: Progress) -> None:
        self._context, self._progress = context, progress
        self._room = STREAMED_CHARS
        self.usage = Usage()
        self.activity = Excerpt()
        self.activity.add(progress.activity)
        self.words = Excerpt(LAST_WORDS_CHARS)

    def conversation(self, conversation: str) -> None:
        self._progress.conversation, self._progress.prompt_sent = conversation, True
        self._context.lease.commit(self._progress.dump(), self._progress.task)

    def text(self, text: str) -> None:
        self.activity.add(text)
        self.words.add(text)
        self._stream("text_delta", text)

    def thinking(self, text: str) -> None:
        self._stream("thinking_delta", text)

    def tool_call(self, call_id: str, title: str, kind: str, arguments: str) -> None:
        self.activity.add(f"\n[tool call] {clip(title, 200)} {clip(arguments, 400)}\n")
        self.words.add("\n")
        data = {"id": call_id, "title": title, "kind": kind, "input": arguments}
        self._emit(Frame("tool_call", data), len(title) + len(arguments))

    def tool_result(self, call_id: str, failed: bool, output: str) -> None:
        self.activity.add(f"[tool {'failed' if failed else 'result'}] {clip(output, 600)}\n")
        self._emit(Frame("tool_result", {"id": call_id, "failed": failed, "output": output}), len(output))

    def spent(self, usage: Usage) -> None:
        self.usage += usage
        self._context.spend(usage)
        self._context.lease.save_soon(self._progress.dump(), self._progress.task)

    def close(self, completed: bool) -> None:
        cut_short = (
            self._room < STREAMED_CHARS or self._context.lease.stop.is_set()
        )  # not just refused at once
        if cut_short and not completed:
            self.usage += CUT_OFF_USAGE
            self._context.spend(CUT_OFF_USAGE)

    def _stream(self, kind: str, text: str) -> None:
        for start in range(0, len(text), DELTA_CHARS):
            piece = text[start : start + DELTA_CHARS]
            self._emit(Frame(kind, {"text": piece}), len(piece))

    def _emit(self, frame: Frame, chars: int) -> None:
        if self._room <= 0:
            return
        self._context.lease.emit(frame)
        self._room -= chars + FRAME_OVERHEAD_CHARS
        if self._room <= 0:
            self._context.lease.emit(
                Frame("text_delta", {"text": "\n[The rest of this run's output is not shown.]\n"})
            )
