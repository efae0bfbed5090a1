"""A conversation on disk: one message a line, so that a kill at any moment loses at most the last."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)

from app.disk import write_whole

INTERRUPTED = "This call was interrupted, and may or may not have taken effect."
FORGOTTEN = "[Earlier steps were left out here to fit the context. Look at the files again if in doubt.]"


class History:
    def __init__(self, file: Path) -> None:
        self.messages: list[ModelMessage] = []
        self._file = file

    def load(self) -> None:
        lines = self._file.read_bytes().splitlines(keepends=True)
        with suppress(ValidationError):
            for line in lines:
                self.messages += ModelMessagesTypeAdapter.validate_json(line)
        if len(self.messages) < len(lines) or not (lines and lines[-1].endswith(b"\n")):
            self._rewrite()

    def add(self, message: ModelMessage) -> None:
        self.messages.append(message)
        with self._file.open("ab") as file:
            file.write(_line(message))

    def add_prompt(self, prompt: str) -> None:
        self._close_open_calls()
        match self.messages[-1].parts:
            case [UserPromptPart(content=unanswered)] if unanswered == prompt:  # tried again after an outage
                return
        self.add(ModelRequest([UserPromptPart(prompt)]))

    def shorten(self) -> bool:
        """Drop the older half of the steps, keeping the instructions and the first and last prompts."""
        steps = [index for index, each in enumerate(self.messages) if isinstance(each, ModelResponse)]
        if not steps:
            return False
        end = steps[len(steps) // 2] if len(steps) > 1 else len(self.messages)
        prompts = [index for index, each in enumerate(self.messages) if _is_prompt(each)]
        kept = [self.messages[index] for index in sorted({0, prompts[0], prompts[-1]}) if index < end]
        self.messages[:end] = [*kept, ModelRequest([UserPromptPart(FORGOTTEN)])]
        self._rewrite()
        return True

    def _close_open_calls(self) -> None:
        """Providers refuse a conversation in which a tool call has no result."""
        answered: set[str] = set()
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                for call in message.tool_calls:
                    if call.tool_call_id not in answered:
                        self.add(
                            ModelRequest([ToolReturnPart(call.tool_name, INTERRUPTED, call.tool_call_id)])
                        )
                return
            answered |= {part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart)}

    def _rewrite(self) -> None:
        write_whole(self._file, b"".join(map(_line, self.messages)))


def _is_prompt(message: ModelMessage) -> bool:
    return any(isinstance(part, UserPromptPart) and part.content != FORGOTTEN for part in message.parts)


def _line(message: ModelMessage) -> bytes:
    return ModelMessagesTypeAdapter.dump_json([message]) + b"\n"
