"""What turns and goal advances both do under a lease: run checks, and consult a reviewer or judge."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from app.agents.interface import Question
from app.core.digest import Message
from app.core.evidence import Changes, CheckResult
from app.core.failures import Outage
from app.core.frames import CheckEnd, CheckStage, CheckStart, SetupStart
from app.core.options import SessionOptions
from app.core.text import clean, clip, redact, secret_values
from app.core.usage import Usage
from app.core.waiting import Wait, wait_out
from app.live.lease import Lease
from app.supervisor.service import Service

REPLY_CHARS = 32_000


@dataclass(frozen=True, slots=True)
class Consultation[Reading]:
    reading: Reading | None  # None if the reply was unreadable twice
    history: tuple[Message, ...]
    conversation: str | None


@cache
def _service_secrets() -> list[str]:
    return secret_values(os.environ)


class StepContext(ABC):
    def __init__(self, service: Service, lease: Lease, options: SessionOptions) -> None:
        self.service, self.lease = service, lease
        self.workspace = service.workspace(lease.session_id, options)
        self.secrets = [*secret_values(options.env), *_service_secrets()]

    @abstractmethod
    def spend(self, usage: Usage) -> None: ...

    def safe(self, text: str) -> str:
        """Fit to be stored and shown."""
        return redact(clean(text), self.secrets)

    def safe_changes(self, changes: Changes) -> Changes:
        return replace(changes, patch=self.safe(changes.patch))

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.spend(Usage(seconds=time.monotonic() - started))

    def prepare_workspace(self) -> None:
        def show(command: str) -> None:
            self.lease.emit(SetupStart(self.safe(command)))

        with self.timed():
            self.workspace.prepare(self.lease.stop, show)

    def run_checks(self, commands: Sequence[str], stage: CheckStage) -> tuple[CheckResult, ...]:
        results = []
        for command in commands:
            self.lease.emit(CheckStart(command, stage))
            with self.timed():
                result = self.workspace.run_check(command, self.lease.stop)
            output = self.safe(result.output)
            results.append(CheckResult(command, result.exit_code, output))
            self.lease.emit(
                CheckEnd(command, result.exit_code, output, stage, obstacles=results[-1].blockers)
            )
        return tuple(results)

    def consult[Reading](
        self,
        name: str,
        instructions: str,
        history: tuple[Message, ...],
        conversation: str | None,
        questions: tuple[str, str],
        read: Callable[[str], Reading | None],
    ) -> Consultation[Reading]:
        """Ask the first question and, if the reply is unreadable, the second."""
        adviser, reading = self.service.roster.adviser(name, self.workspace), None
        for question in questions:
            history = (*history, Message("user", question))
            with self.timed():
                reply = adviser.ask(
                    Question(instructions, history, conversation), self.spend, self.lease.stop
                )
            text, conversation = self.safe(reply.text), reply.conversation
            history = (*history, Message("assistant", clip(text, REPLY_CHARS).strip() or "(no reply)"))
            if (reading := read(text)) is not None:
                break
        return Consultation(reading, history, conversation)

    def next_wait(self, outage: Outage, last: Wait | None) -> Wait:
        settings = self.service.settings
        wait = wait_out(outage, last, time.time(), settings.max_wait_s, settings.unreachable_s)
        return replace(wait, reason=self.safe(wait.reason))
