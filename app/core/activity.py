"""What an agent said and did in a run, as a bounded text for its reviewer."""

import json
from collections import deque
from contextlib import suppress

from app.core.text import clean, clip, without_colour

ACTIVITY_CHARS = 24_000
TOOL_RESULT_CHARS = 600
TOOL_ERROR_CHARS = 4000


class Excerpt:
    """The start and the end of a text that arrives in pieces, in bounded memory."""

    def __init__(self, limit: int = ACTIVITY_CHARS) -> None:
        self._limit = limit
        self._head = ""
        self._tail: deque[str] = deque()
        self._tail_chars = 0
        self._dropped = False

    def add(self, piece: str) -> None:
        room = self._limit // 3 - len(self._head)
        self._head += piece[:room]
        if rest := piece[room:]:
            self._tail.append(rest)
            self._tail_chars += len(rest)
            while self._tail_chars - len(self._tail[0]) >= self._limit:
                self._tail_chars -= len(self._tail.popleft())
                self._dropped = True

    def __str__(self) -> str:
        tail, room = "".join(self._tail), self._limit - len(self._head)
        if not self._dropped and len(tail) <= room:
            return self._head + tail
        return f"{self._head}\n[... the middle is left out ...]\n{tail[-room:]}"


def describe_tool_call(title: str, arguments: str) -> str:
    """Agents repeat a command or path in the title, so only the arguments that it lacks are added."""
    with suppress(ValueError, AttributeError, RecursionError):
        rest = {name: value for name, value in json.loads(arguments).items() if str(value) not in title}
        arguments = json.dumps(rest, ensure_ascii=False) if rest else ""
    shown = (clip(title, 400), "" if arguments in title else clip(arguments, 400))
    return f"\n[tool call] {clean(' '.join(shown)).rstrip()}\n"


def describe_tool_result(failed: bool, output: str) -> str:
    kind, limit = ("failed", TOOL_ERROR_CHARS) if failed else ("result", TOOL_RESULT_CHARS)
    return f"[tool {kind}] {clip(without_colour(output), limit)}\n"
