"""What one run of a check showed, test by test. These can be large, so they stay on the session's disk."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "skipped"]
Ending = Literal["complete", "cut_short", "vanished"]


@dataclass(frozen=True, slots=True)
class TestResult:
    file: str  # from the workspace's top; empty if the runner does not say
    name: str  # empty for a file or package that could not be loaded
    status: Status  # an expected failure counts as skipped
    message: str = ""  # why it failed


@dataclass(frozen=True, slots=True)
class RunnerReport:
    """One start of a test runner by the check itself, not by one of its tests."""

    runner: str
    tests: tuple[TestResult, ...] = ()  # no two share file and name: a repeat is numbered, as "adds #2"
    # "cut_short": it said that it left tests unrun, as after a fail-fast flag or an import error.
    # "vanished": it started, and its report is missing, broken or too large.
    ending: Ending = "complete"
    version: str = ""
    installed: str = ""  # a digest of the runner's own installed files, where a run could have changed them
    selected: bool = False  # it ran only the tests of the files that were asked for
    problem: str = ""  # for a person: why it counts as vanished


@dataclass(frozen=True, slots=True)
class CheckRun:
    command: str
    exit_code: int
    output: str
    reports: tuple[RunnerReport, ...] = ()
