"""The service's own record of a conversation, for agents that cannot resume theirs."""

import re
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from app.agents.prompts import REPLAY
from app.core.digest import Message
from app.core.prompts import paragraphs
from app.core.text import clean, clip
from app.disk import disk_errors, write_whole

LONGEST_MESSAGE = 16_000
LONGEST_TRANSCRIPT = 48_000
LONGEST_RECAP, SHORTEST_RECAP = 2 * LONGEST_TRANSCRIPT, 1000


class CannotResume(Exception):
    """The agent died of opening its own record of the conversation."""


class Conversation(BaseModel):
    id: str
    agent: str | None = None  # the one that has it. None in records from before there were fallbacks
    agent_session: str | None = None  # the agent's own id for it
    cost_usd: float = 0  # the running total that the agent last reported for that session
    tokens: tuple[int, int] | None = None  # likewise, input and output, if it reports them so
    submits_plans: bool = False
    killed: list[str] = []  # the jobs that were ended with its last run
    transcript: list[Message] = []
    longest_recap: int = LONGEST_RECAP  # in characters; it shrinks if the context cannot hold it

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
        write_whole(folder / f"{self.id}.json", self.model_dump_json().encode())

    def handed_to(self, agent: str) -> Conversation:
        """Another agent gets the transcript, and nothing else of its predecessor's."""
        if self.agent in (None, agent):
            return self.model_copy(update={"agent": agent})
        return Conversation(id=self.id, agent=agent, transcript=list(self.transcript))

    def shorten_recap(self, prompt: str) -> bool:
        """False if it is too short already to be what fills the context."""
        length = min(len(self._past(prompt)), self.longest_recap)
        if length > SHORTEST_RECAP:
            self.longest_recap = max(length // 4, SHORTEST_RECAP)
        return length > SHORTEST_RECAP

    def add(self, role: Literal["user", "assistant"], text: str) -> None:
        """Keeps the first request and as many of the latest messages as fit."""
        message = _message(role, text)
        if message.text and self.transcript[-1:] != [message]:
            self.transcript.append(message)
        while (
            sum(len(each.text) for each in self.transcript) > LONGEST_TRANSCRIPT and len(self.transcript) > 2
        ):
            del self.transcript[1]

    def replay(self, prompt: str, briefing: str = "", longest: int = LONGEST_RECAP) -> str:
        """The prompt, behind all that came before it."""
        if not (past := self._past(prompt)):
            return paragraphs(prompt, briefing) if briefing else prompt
        past = clip(past, min(longest, self.longest_recap))
        is_briefed = briefing in past
        return REPLAY.format(transcript=past, prompt=prompt if is_briefed else paragraphs(prompt, briefing))

    def _past(self, prompt: str) -> str:
        """A prompt that is tried again is not its own past."""
        past = self.transcript[:-1] if self.transcript[-1:] == [_message("user", prompt)] else self.transcript
        return "\n\n".join(f"<{each.role}>\n{each.text}\n</{each.role}>" for each in past)


def agent_sessions(folder: Path) -> list[str]:
    """The agents' own ids for the conversations that are recorded here. They are fit for a file's name."""
    ids = (Conversation.open(folder, each.stem).agent_session for each in folder.glob("*.json"))
    return [each for each in ids if each and re.fullmatch(r"[\w-]{16,}", each)]


def _message(role: Literal["user", "assistant"], text: str) -> Message:
    return Message(role, clean(clip(text.strip(), LONGEST_MESSAGE)))
