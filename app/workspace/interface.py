"""What the supervisor and the agents need from a session's folder."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from app.core.commits.style import Log
from app.core.doubts import Doubt
from app.core.evidence import Changes, CheckResult, Evidence, UnkeptPath
from app.core.failures import Stopped
from app.core.files import Files
from app.core.hosts import Blocked
from app.core.options import SessionOptions
from app.core.review.changes import FileChange, Versions
from app.core.waivers import Waiver
from app.processes.tree import ProcessTree
from app.workspace.launch import Launch
from app.workspace.snapshots.entries import Edit

# Where the user's later changes cannot be merged: write nothing, leave those files, or replace them too.
OnConflict = Literal["refuse", "keep", "overwrite"]


@dataclass(frozen=True, slots=True)
class RunChanges:
    run: Changes  # what this run alone wrote
    turn: Changes  # the net result of the turn's runs and checks so far
    tampered: tuple[str, ...]
    fingerprint: str = ""  # equal for equal content: see `snapshots.history.fingerprint`


@dataclass(frozen=True, slots=True)
class Published:
    branch: str | None  # None, as is the commit, while the session has committed nothing
    commit: str | None
    note: str = ""  # how the commit differs from what the turn's runs wrote


@dataclass(frozen=True, slots=True)
class FileSide:
    mode: int
    content: bytes


@dataclass(frozen=True, slots=True)
class FileEdit:
    path: str
    before: FileSide | None
    after: FileSide | None


@dataclass(frozen=True, slots=True)
class Outgoing:
    files: tuple[FileEdit, ...] = ()
    left_out: tuple[str, ...] = ()  # what no commit may hold, such as ignored files


class PublishStopped(Stopped):
    """The turn's commit is made and kept, but was not handed back."""

    def __init__(self, commit: str, note: str) -> None:
        super().__init__(note)
        self.kept = Published(None, commit, note)


@dataclass(frozen=True, slots=True)
class RolledBack:
    changes: Changes
    lost: tuple[str, ...]  # paths that no rollback can restore
    unwritten: tuple[str, ...]  # paths that the disk refused, each with the cause
    left: tuple[str, ...] = ()  # paths in which the user's changes clash with the session's, and stay
    merged: tuple[str, ...] = ()  # files in which the user's own edits stay
    overwritten: tuple[str, ...] = ()  # files whose later edits by the user went too; an undo has them


class Checks(Protocol):
    """A session's checks and guards, beside one baseline."""

    def known_baseline(self, command: str) -> CheckResult | None:
        """None if it has to be measured: it never was, or the user has edited since."""

    def measure_baseline(self, command: str) -> CheckResult: ...

    def examine(self, on_start: Callable[[str], None], on_end: Callable[[CheckResult], None]) -> Evidence:
        """Run each, and compare. One that hangs or cannot start has failed. `tampered` is left empty."""

    def waive(self, waivers: Sequence[Waiver], on_end: Callable[[CheckResult], None]) -> Evidence | None:
        """The last results, compared again with these files as the user's own. None if there are none."""

    def are_current(self, results: Sequence[CheckResult]) -> bool:
        """Whether these came from each check's last run, and the last snapshot shows no change since."""

    def doubt_protection(self) -> tuple[Doubt, ...]:
        """About `protect` globs that match nothing."""


class SubgoalWork(Protocol):
    """What a subgoal's agent did, in its clone. Every call is safe to repeat."""

    def merge(self) -> bool:
        """Put it on top of the parent's last snapshot, the new baseline. False if nothing had to change."""

    def put_work_back(self) -> None:
        """If a merge was cut off."""

    def conflicts(self) -> list[str]:
        """Each path that keeps it from landing, and why."""

    def edits(self) -> list[Edit]:
        """To the parent's files, as they were at the last merge."""

    def is_overtaken(self) -> bool:
        """Whether the parent's last snapshot has a later change to one of those."""

    def left_behind(self) -> list[str]:
        """What only the clone holds, once the edits have landed."""

    def free(self) -> None:
        """Delete the clone. The snapshots stay, and with them the diff."""


class ProgramHost(Protocol):
    """Where an agent's program runs."""

    @property
    def path(self) -> Path:
        """Where the agent works."""

    @property
    def sandboxed(self) -> bool: ...

    @property
    def agent_state(self) -> Path:
        """Lasts from run to run. The roles "work" and "plan" can write it."""

    @property
    def review_state(self) -> Path:
        """Only the role "review" can see it."""

    @property
    def review_dir(self) -> Path:
        """The empty folder in which the role "review" starts."""

    @property
    def conversations(self) -> Path:
        """For the service's own records of conversations. No program can reach it."""

    @property
    def env(self) -> Mapping[str, str]:
        """The variables that the user gave the session."""

    @property
    def agent_homes(self) -> Path:
        """For the presets' own folders. A program sees only the one that it is given."""

    def spawn(self, launch: Launch, stop: Event | None = None) -> AbstractContextManager[ProcessTree]:
        """Leaving the block kills the whole tree and waits for it.

        `stop` ends a wait for the workspace. It defaults to the one that `begin_run` was given.
        """


class Workspace(ProgramHost, Protocol):
    """Turns are numbered within the session from 1, and runs within the turn from 1.

    Any call may be cut off by a crash and repeated in another process, so all state is on disk and
    every call is safe to repeat. Calls raise Fault with the cause, or Stopped soon after `stop` is set.
    """

    def fetch(self, stop: Event) -> None:
        """Bring the project's files within reach, and run nothing of theirs."""

    def with_project(self, options: SessionOptions) -> SessionOptions:
        """After `fetch`: the options, with what the project's files add."""

    def prepare(self, stop: Event, on_setup: Callable[[str], None] = ...) -> None:
        """Before each turn: see that the folder and the sandbox are usable; clone and set up once.

        `on_setup` is told each setup command as it starts.
        """

    def begin_turn(
        self, turn: int, stop: Event, on_progress: Callable[[int, int], None] = ...
    ) -> tuple[UnkeptPath, ...]:
        """Snapshot, before any of the turn's checks and runs. Returns what the snapshot cannot hold.

        A long snapshot tells `on_progress` the bytes read so far, and those to read in all.
        """

    def begin_run(self, turn: int, run: int, stop: Event) -> tuple[UnkeptPath, ...]:
        """End any process tree that a dead worker left here. What programs write from now is this run's.

        Each program that can write the folder gets a snapshot before and after it, however it ends.
        Returns what the last snapshot could not hold, if that has changed in this turn.
        """

    def end_run(self, turn: int, run: int) -> RunChanges:
        """What a run wrote, also a failed one."""

    def look(self, stop: Event) -> None:
        """Snapshot while no program is alive, so that all that is new is the user's."""

    def fingerprint(self) -> str:
        """Of the last snapshot."""

    def checks(self, since: int, stop: Event, safe: Callable[[str], str]) -> Checks:
        """The baseline is the folder without the work of turn `since` and later ones.

        All that the checks print goes through `safe`.
        """

    def tampered(self) -> tuple[str, ...]:
        """The protected paths that differ now from their last content that no run wrote."""

    def changes(self, first_turn: int, last_turn: int) -> Changes:
        """The net result of these turns' runs and checks, without the user's edits in between."""

    def file_changes(self, first_turn: int, seen: Versions) -> list[FileChange]:
        """The net change since the start of that turn; for a path that was `seen`, since that version."""

    def project_rules(self, first_turn: int) -> dict[str, str]:
        """REVIEW.md, AGENTS.md and CLAUDE.md by path, without the session's edits since that turn."""

    def files(self, before_turn: int | None) -> Files:
        """Those of the last snapshot that are not ignored; with a turn, without the edits since."""

    def finish_turn(self, turn: int, message: str, stop: Event | None = None) -> Published | None:
        """Close a run that was cut off. In a clone, commit and hand the commit back to the source.

        The commit is always made. `stop` ends the handing back, with PublishStopped.
        """

    def diff(self, turn: int | None) -> bytes:
        """The patch of one turn, or of the session."""

    def outgoing(self, first_turn: int) -> Outgoing:
        """The work in the user's own folder since the start of that turn. A clone's is in its commits."""

    def commit_log(self, paths: Sequence[str] = ()) -> Log:
        """Of the repository that the work is for, without the session's own commits."""

    def rollback(self, turn: int, as_turn: int, on_conflict: OnConflict = "refuse") -> RolledBack:
        """Revert `turn` and all later ones, recorded as the one run of `as_turn`. All it displaces is kept.

        If it raises Conflict, it has written nothing.
        """

    def write(self, edits: Sequence[Edit], as_turn: int) -> tuple[str, ...]:
        """Make the edits, as the one run of `as_turn`. Returns the paths that could not be written."""

    def subgoal_work(self, stop: Event, safe: Callable[[str], str]) -> SubgoalWork:
        """Of a session that has a parent."""

    def run_check(self, command: str, stop: Event, safe: Callable[[str], str] = ...) -> CheckResult:
        """On its own, compared with nothing."""

    def free_packages(self, still_idle: Callable[[], bool]) -> int:
        """Delete a clone's packages and caches, and return their size. `prepare` installs them anew.

        `still_idle` is asked last of all, while no turn can begin.
        """

    def remove(self, force: bool) -> None:
        """Delete all that the session keeps on disk. Raises Conflict over the only copy of any work."""


class WorkspaceFactory(Protocol):
    def __call__(
        self, session_id: str, options: SessionOptions, on_blocked: Callable[[Blocked], None] = ..., /
    ) -> Workspace:
        """`on_blocked` is told, from any thread, of each host that one of its programs is refused."""
