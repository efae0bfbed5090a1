"""What turns and goal advances both do under a lease: use the workspace, and count what that costs."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from app.core.evidence import Evidence
from app.core.failures import Outage
from app.core.frames import CheckEnd, CheckStage, CheckStart, DoubtRaised, SetupStart
from app.core.hosts import Blocked
from app.core.options import SessionOptions
from app.core.review.changes import FileChange, Versions
from app.core.text import clean, redact
from app.core.usage import Usage
from app.core.waiting import Wait, wait_out
from app.core.waivers import Waiver
from app.live.lease import Lease
from app.supervisor.record.secrets import secrets_of
from app.supervisor.service import Service
from app.workspace.interface import Checks, Workspace


class StepContext(ABC):
    def __init__(self, service: Service, lease: Lease, options: SessionOptions) -> None:
        self.service, self.lease = service, lease
        self.workspace = self.workspace_with(options)
        self.secrets = secrets_of(options)

    @abstractmethod
    def spend(self, usage: Usage) -> None: ...

    def workspace_with(self, options: SessionOptions) -> Workspace:
        def without_secrets(blocked: Blocked) -> None:
            name = redact(blocked.host.name, [each.lower() for each in self.secrets])
            self.host_blocked(replace(blocked, host=replace(blocked.host, name=name)))

        return self.service.workspace(self.lease.session_id, options, without_secrets)

    def host_blocked(self, blocked: Blocked) -> None:
        self.lease.emit(DoubtRaised("blocked", blocked.text, ()))

    def safe(self, text: str) -> str:
        """Fit to be stored and shown."""
        return redact(clean(text), self.secrets)

    def file_changes(self, first_turn: int, seen: Versions) -> list[FileChange]:
        changes = self.workspace.file_changes(first_turn, seen)
        return [replace(each, patch=self.safe(each.patch)) for each in changes]

    def project_rules(self) -> dict[str, str]:
        """Without any edit of this session's, approved or not: no agent writes its reviewer's rules."""
        return {path: self.safe(text) for path, text in self.workspace.project_rules(1).items()}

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

    def checks(self, since: int) -> Checks:
        return self.workspace.checks(since, self.lease.stop, self.safe)

    def examine(self, since: int, stage: CheckStage) -> Evidence:
        emit = self.lease.emit
        with self.timed():
            return self.checks(since).examine(
                lambda command: emit(CheckStart(command, stage)), lambda it: emit(CheckEnd.of(it, stage))
            )

    def waive(self, since: int, waivers: Sequence[Waiver], stage: CheckStage) -> Evidence | None:
        with self.timed():
            return self.checks(since).waive(waivers, lambda it: self.lease.emit(CheckEnd.of(it, stage)))

    def next_wait(self, outage: Outage, last: Wait | None) -> Wait:
        settings = self.service.settings
        wait = wait_out(outage, last, time.time(), settings.max_wait_s, settings.unreachable_s)
        return replace(wait, reason=self.safe(wait.reason))
