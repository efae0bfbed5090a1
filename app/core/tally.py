"""What a session's work has come to. It is bounded and kept up turn by turn, so a report reads no history."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from app.core.doubts import Doubt, ranked
from app.core.evidence import CheckResult, Failure
from app.core.performer import Performer
from app.core.review.changes import FileChange
from app.core.text import clip
from app.core.usage import Usage

MOST_FILES = 12
MOST_NAMES = 6
REASON_CHARS = 300


@dataclass(frozen=True, slots=True)
class FileSize:
    extent: str
    path: str


@dataclass(frozen=True, slots=True)
class FileTotals:
    count: int = 0
    added: int = 0
    removed: int = 0
    largest: tuple[FileSize, ...] = ()

    @classmethod
    def of(cls, files: Sequence[FileChange]) -> FileTotals:
        ordered = sorted(files, key=lambda file: (bool(file.summary), -file.added - file.removed))
        largest = tuple(FileSize(file.extent, file.path) for file in ordered[:MOST_FILES])
        return cls(len(files), sum(it.added for it in files), sum(it.removed for it in files), largest)


@dataclass(frozen=True, slots=True)
class Tests:
    count: int = 0
    names: tuple[str, ...] = ()  # the first

    def __add__(self, other: Tests) -> Tests:
        return Tests(self.count + other.count, tuple(dict.fromkeys((*self.names, *other.names)))[:MOST_NAMES])


@dataclass(frozen=True, slots=True)
class Gains:
    fixed: Tests = field(default_factory=Tests)
    new: Tests = field(default_factory=Tests)
    proving: int = 0  # new tests that fail without the change

    def __add__(self, other: Gains) -> Gains:
        return Gains(self.fixed + other.fixed, self.new + other.new, self.proving + other.proving)

    @classmethod
    def of(cls, checks: Sequence[CheckResult]) -> Gains:
        """Two checks that fixed and added the same tests count once."""
        found = (check.tests for check in checks if check.tests)
        each = (
            cls(Tests(it.counts.fixed, it.fixed), Tests(it.counts.new, it.new), it.counts.proving or 0)
            for it in found
        )
        return sum(dict.fromkeys(each), cls())


@dataclass(frozen=True, slots=True)
class Known:
    """The doubts about one piece of work: a goal, or a turn outside any."""

    work_id: str = ""
    doubts: tuple[Doubt, ...] = ()
    lasting: tuple[Doubt, ...] = ()  # those that the evidence of later work will not replace


@dataclass(frozen=True, slots=True)
class Ending:
    """What the tally needs of a finished turn."""

    turn_id: str
    settled: bool  # later work is compared with it, and not with what came before
    changed_files: bool
    checks: tuple[CheckResult, ...]
    altered_tests: bool  # changed or deleted, so that what earlier turns proved may be gone
    known: Known
    reason: str | None


@dataclass(frozen=True, slots=True)
class Tally:
    usage: Usage = field(default_factory=Usage)
    files: FileTotals | None = field(default_factory=FileTotals)  # None if they are not known
    turn_id: str | None = None  # the latest that ran and is not rolled back
    working_turn_id: str | None = None  # the latest of those that changed a file
    reason: str | None = None  # the start of why the latest turn ended
    checks: tuple[CheckResult, ...] = ()  # as the files now are, without their output
    settled_gains: Gains = field(default_factory=Gains)
    open_gains: Gains = field(default_factory=Gains)  # of the work since
    latest: Known = field(default_factory=Known)
    earlier_doubts: tuple[Doubt, ...] = ()
    performers: tuple[Performer, ...] = ()

    @property
    def doubts(self) -> tuple[Doubt, ...]:
        return ranked((*self.earlier_doubts, *self.latest.doubts))

    @property
    def gains(self) -> Gains:
        return self.settled_gains + self.open_gains

    def after_turn(self, ending: Ending) -> Tally:
        tally = replace(
            self, turn_id=ending.turn_id, reason=ending.reason and clip(ending.reason, REASON_CHARS)
        )
        if ending.changed_files:
            tally = replace(tally, working_turn_id=ending.turn_id)
        elif not (ending.checks or ending.known.doubts):
            return tally  # it only talked, or never began
        tally = tally.with_evidence(ending.checks, ending.known)
        if ending.altered_tests:
            tally = replace(tally, settled_gains=Gains())
        if ending.checks:
            tally = replace(tally, open_gains=Gains.of(ending.checks))
        return tally.settled() if ending.settled else tally

    def settled(self) -> Tally:
        return replace(self, settled_gains=self.gains, open_gains=Gains())

    def with_evidence(self, checks: Sequence[CheckResult], known: Known) -> Tally:
        """A goal's doubts replace those that it had. Other work's are added to what lasts of the earlier."""
        earlier = self.earlier_doubts
        if known.work_id != self.latest.work_id:
            earlier = ranked((*earlier, *self.latest.lasting))
        return replace(self, latest=known, earlier_doubts=earlier, checks=tuple(map(_in_brief, checks)))


def _in_brief(check: CheckResult) -> CheckResult:
    tests = check.tests
    if tests:
        failures = tuple(
            Failure(it.name, clip(it.message, REASON_CHARS)) for it in tests.failures[:MOST_NAMES]
        )
        names = {kind: getattr(tests, kind)[:MOST_NAMES] for kind in ("broken", "still_failing", "missing")}
        tests = replace(tests, failures=failures, fixed=(), new=(), **names)
    obstacles = tuple(
        replace(it, paths=it.paths[:MOST_NAMES], failures=()) for it in check.obstacles[:MOST_NAMES]
    )
    return replace(check, output="", tests=tests, obstacles=obstacles)
