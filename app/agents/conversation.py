"""The service's own record of a conversation, for agents that cannot resume theirs."""

import re
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from app.agents.prompts import REPLAY
from app.core.digest import Message
from app.core.text import clean, clip
from app.disk import disk_errors

LONGEST_MESSAGE = 16_000
LONGEST_TRANSCRIPT = 48_000


class CannotResume(Exception):
    """The agent died of opening its own record of the conversation."""


class Conversation(BaseModel):
    id: str
    agent_session: str | None = None  # the agent's own id for it
    cost_usd: float = 0  # the running total that the agent last reported for that session
    submits_plans: bool = False
    transcript: list[Message] = []

    @classmethod
    @disk_errors("read the agent's conversation")
    def open(cls, folder: Path, conversation: str | None) -> Conversation:
        """A record that is lost starts again, empty."""
        if conversation is None or not re.fullmatch("[0-9a-f]{32}", conversation):
            return cls(id=uuid.uuid4().hex)
        with suppress(FileNotFoundError, ValidationError):
            return cls.model_validate_json((folder / f"{conversation}.json").read_bytes())
        return cls(id=conversation)

    @disk_errors("save the agent's conversation")
    def save(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = folder / f"{self.id}.draft"
        draft.write_text(self.model_dump_json(), encoding="utf-8")
        draft.replace(draft.with_suffix(".json"))

    def add(self, role: Literal["user", "assistant"], text: str) -> None:
        """Keeps the first request and as many of the latest messages as fit."""
        message = _message(role, text)
        if message.text and self.transcript[-1:] != [message]:
            self.transcript.append(message)
        while (
            sum(len(each.text) for each in self.transcript) > LONGEST_TRANSCRIPT and len(self.transcript) > 2
        ):
            del self.transcript[1]

    def replay(self, prompt: str, longest: int = 2 * LONGEST_TRANSCRIPT) -> str:
        """The prompt, behind all that came before it. A prompt that is tried again is not its own past."""
        past = self.transcript[:-1] if self.transcript[-1:] == [_message("user", prompt)] else self.transcript
        if not past:
            return prompt
        transcript = "\n\n".join(f"<{each.role}>\n{each.text}\n</{each.role}>" for each in past)
        return REPLAY.format(transcript=clip(transcript, longest), prompt=prompt)


def _message(role: Literal["user", "assistant"], text: str) -> Message:
    return Message(role, clean(clip(text.strip(), LONGEST_MESSAGE)))
