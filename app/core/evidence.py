"""What the service saw for itself, as opposed to what the agent says. Every value here is bounded."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from app.core.doubts import Doubt
from app.core.text import some_of

WaivableKind = Literal["tests_missing", "runner_changed", "own_tests_fail", "own_tests_not_run"]
ObstacleKind = Literal["check_fails", "guard_worse", "no_report", "protected", WaivableKind]
NOT_FOUND = 127


@dataclass(frozen=True, slots=True)
class Failure:
    name: str
    message: str


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Evidence that blocks approval, whatever a model says."""

    kind: ObstacleKind
    text: str
    paths: tuple[str, ...] = ()  # if it can be waived, the files to waive
    failures: tuple[Failure, ...] = ()  # those that the check's own run does not show

    @property
    def waivable(self) -> bool:
        return self.kind in get_args(WaivableKind)


@dataclass(frozen=True, slots=True)
class TestCounts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    fixed: int = 0
    broken: int = 0
    still_failing: int = 0
    missing: int = 0
    new: int = 0
    proving: int | None = None  # new tests that fail without the change; None if that was not found out


@dataclass(frozen=True, slots=True)
class TestSummary:
    """A check's tests beside the baseline's. The lists hold only the first names."""

    counts: TestCounts = field(default_factory=TestCounts)
    fixed: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()  # the work's own first
    text: str = ""  # the counts in words


@dataclass(frozen=True, slots=True)
class CheckResult:
    command: str
    exit_code: int
    output: str
    guard: bool = False
    tests: TestSummary | None = None  # None without results by test
    obstacles: tuple[Obstacle, ...] = ()
    failed_before: bool = False  # it fails, as it did at the baseline, and in nothing new

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not (self.tests and self.tests.counts.failed)

    @property
    def blockers(self) -> tuple[Obstacle, ...]:
        """A failing check is an obstacle even if it was compared with nothing."""
        if self.obstacles or self.guard or self.passed:
            return self.obstacles
        return (Obstacle("check_fails", f"`{self.command}` fails (exit {self.exit_code})."),)

    @property
    def lacks_program(self) -> bool:
        """Its program is not on PATH. A script that is yet to be written has the same exit code."""
        return self.exit_code == NOT_FOUND and "No such file" not in self.output


@dataclass(frozen=True, slots=True)
class Changes:
    """What some runs wrote. Every field is bounded, and none holds an ignored file's content."""

    file_count: int = 0  # files whose content differs
    files: tuple[str, ...] = ()  # the first of them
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
    checks: tuple[CheckResult, ...] = ()  # and guards
    tampered: tuple[str, ...] = ()  # protected paths that differ from how the user left them
    doubts: tuple[Doubt, ...] = ()

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        found = dict.fromkeys(each for check in self.checks for each in check.blockers)
        if not self.tampered:
            return tuple(found)
        text = f"Protected paths are not as the user left them: {some_of(self.tampered)}"
        return (Obstacle("protected", text, self.tampered), *found)

    @property
    def blocks_approval(self) -> bool:
        return bool(self.obstacles)

    @property
    def needs_only_waivers(self) -> bool:
        return self.blocks_approval and all(each.waivable for each in self.obstacles)

    @property
    def paths_to_waive(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for each in self.obstacles if each.waivable for path in each.paths))
