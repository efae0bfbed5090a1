"""What the service saw for itself, as opposed to what the agent says."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class CheckResult:
    command: str
    exit_code: int
    output: str

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


@dataclass(frozen=True, slots=True)
class Changes:
    """What some runs wrote. Every field is bounded, and none holds an ignored file's content."""

    file_count: int = 0  # files whose content differs
    files: tuple[str, ...] = ()  # the first of them
    patch: str = ""
    warnings: tuple[str, ...] = ()  # deleted tests, new skip markers and the like


WhyUnkept = Literal["large", "unreadable", "changing"]


@dataclass(frozen=True, slots=True)
class UnkeptPath:
    """A file or folder of the user's that no snapshot holds, so no rollback could restore it."""

    path: str  # a folder's ends in a slash
    why: WhyUnkept  # above `snapshot_room`; closed to the service; or written to whenever it was read
    read_only: bool  # not so without the sandbox, or where `allow` opens it


@dataclass(frozen=True, slots=True)
class Evidence:
    checks: tuple[CheckResult, ...] = ()
    tampered: tuple[str, ...] = ()  # protected paths that differ from how the user left them

    @property
    def failing(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if not check.passed)

    @property
    def blocks_approval(self) -> bool:
        return bool(self.tampered or self.failing)
