"""A session's folder: the user's own, or a clone."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from app.core.commits.style import Log
from app.core.comparison.summary import on_its_own
from app.core.evidence import Changes, CheckResult, UnkeptPath
from app.core.failures import Conflict, Fault, Invalid, SetupFailed
from app.core.hosts import Blocked, tell_nobody
from app.core.options import SessionOptions
from app.core.review.changes import FileChange, Versions
from app.core.text import clip
from app.disk import disk_errors, remove_folder
from app.processes.locks import WorkspaceLock
from app.processes.succession import Ticket
from app.processes.tree import ProcessTree
from app.sandbox.backends import clean_up_frozen, sandbox_problem
from app.search_path import distrust
from app.settings import Settings
from app.workspace import agent_settings
from app.workspace.admission import admit_project, check_disk
from app.workspace.checks.examiner import Examiner
from app.workspace.checks.runs import CheckRuns
from app.workspace.checks.shell import run_shell
from app.workspace.environment_copy import note_start
from app.workspace.frozen_links import put_links_back
from app.workspace.git.clone import Clone
from app.workspace.git.command import git_stopped_by
from app.workspace.git.log import read_log
from app.workspace.interface import OnConflict, Outgoing, Published, RolledBack, RunChanges
from app.workspace.landing.inheritance import Inheritance
from app.workspace.landing.subgoal import SubgoalFolder
from app.workspace.landing.writing import rows_to_revert
from app.workspace.launch import Launch
from app.workspace.layout import START, Layout
from app.workspace.own_folders import forget_scratch
from app.workspace.packages import Packages
from app.workspace.shared_cache import shared_cache
from app.workspace.snapshots import summaries
from app.workspace.snapshots.attribution import Attribution
from app.workspace.snapshots.entries import Edit
from app.workspace.snapshots.file_changes import file_changes, project_rules
from app.workspace.snapshots.history import edits_of, fingerprint
from app.workspace.snapshots.outgoing import not_committed, outgoing
from app.workspace.snapshots.patches import full_patch
from app.workspace.snapshots.store import SnapshotStore, open_store
from app.workspace.snapshots.views import SnapshotFiles
from app.workspace.spawner import spawn


class Folder:
    """Implements `Workspace`. Make one for each step: of two, the one made later is the successor.

    A call that a successor has overtaken raises Stopped and changes nothing.
    """

    def __init__(
        self,
        settings: Settings,
        session_id: str,
        options: SessionOptions,
        on_blocked: Callable[[Blocked], None] = tell_nobody,
    ) -> None:
        self._layout = Layout(settings, session_id, options, on_blocked)
        ticket = Ticket(self._layout.state)
        shared = None if self._layout.isolated else self._layout.work
        self._lock = WorkspaceLock(self._layout.state, settings.home / "locks", shared, ticket.number)
        self._attribution = Attribution(self._layout, self._lock, ticket)
        self._packages = Packages(self._layout, self._lock)
        self._stop = Event()

    @property
    def path(self) -> Path:
        return self._layout.work

    @property
    def sandboxed(self) -> bool:
        return self._layout.sandboxed

    @property
    def agent_state(self) -> Path:
        self._layout.create()
        return self._layout.agent_state

    @property
    def review_state(self) -> Path:
        self._layout.create()
        return self._layout.review_state

    @property
    def conversations(self) -> Path:
        return self._layout.state / "conversations"

    @property
    def env(self) -> Mapping[str, str]:
        return self._layout.options.env

    @property
    def agent_homes(self) -> Path:
        return self._layout.agent_homes

    @property
    def review_dir(self) -> Path:
        self._layout.create()
        return self._layout.review_dir

    @contextmanager
    def spawn(self, launch: Launch, stop: Event | None = None) -> Iterator[ProcessTree]:
        stop, user = stop or self._stop, "review" if launch.role == "review" else "agent"
        can_write = launch.role == "work" or (launch.role == "plan" and not self.sandboxed)
        with (
            self._attribution.watching("run" if can_write else None, stop) as life,
            spawn(self._layout, self._lock, launch, stop, user, life) as tree,
        ):
            yield tree

    @disk_errors("prepare the workspace")
    def fetch(self, stop: Event) -> None:
        self._admit()
        if self._layout.source is None:
            with git_stopped_by(stop):
                Clone(self._layout).create(stop)

    def with_project(self, options: SessionOptions) -> SessionOptions:
        try:
            options = admit_project(options, self._layout.source or self.path)
        except Invalid as refusal:
            anew = "" if self._layout.source else "\nThe clone keeps it, so mend it and start a new session."
            raise Fault(f"{refusal}{anew}") from None
        return replace(options, max_rounds=min(options.max_rounds, self._layout.settings.max_rounds_limit))

    @disk_errors("prepare the workspace")
    def prepare(self, stop: Event, on_setup: Callable[[str], None] = lambda _: None) -> None:
        self._admit()
        if self._layout.isolated:
            with git_stopped_by(stop):
                self._set_up_clone(stop, on_setup)
        if self._layout.options.parent_id:
            self.subgoal_work(stop, str).put_work_back()

    def begin_turn(
        self, turn: int, stop: Event, on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> tuple[UnkeptPath, ...]:
        unkept = self._attribution.begin(turn, None, stop, on_progress)
        with disk_errors("begin a turn"):
            note_start(self._layout, turn)
        return unkept

    def begin_run(self, turn: int, run: int, stop: Event) -> tuple[UnkeptPath, ...]:
        self._stop = stop
        return self._attribution.begin(turn, run, stop)

    def end_run(self, turn: int, run: int) -> RunChanges:
        self._attribution.end(turn, run)
        with self._snapshots() as snapshots:
            tampered = summaries.names(self._attribution.tampered(snapshots))
            return RunChanges(
                *summaries.of_run_and_turn(snapshots, turn, run), tampered, fingerprint(snapshots)
            )

    def look(self, stop: Event) -> None:
        self._attribution.look(stop)

    def fingerprint(self) -> str:
        with self._snapshots() as snapshots:
            return fingerprint(snapshots)

    def checks(self, since: int, stop: Event, safe: Callable[[str], str] = str) -> Examiner:
        return Examiner(
            self._layout, CheckRuns(self._layout, self._lock, self._attribution, stop, safe), since
        )

    def run_check(self, command: str, stop: Event, safe: Callable[[str], str] = str) -> CheckResult:
        runs = CheckRuns(self._layout, self._lock, self._attribution, stop, safe)
        return on_its_own(runs.in_folder(command))

    def tampered(self) -> tuple[str, ...]:
        with self._snapshots() as snapshots:
            return summaries.names(self._attribution.tampered(snapshots))

    def changes(self, first_turn: int, last_turn: int) -> Changes:
        with self._snapshots() as snapshots:
            return summaries.of_turns(snapshots, first_turn, last_turn)

    def file_changes(self, first_turn: int, seen: Versions) -> list[FileChange]:
        with self._snapshots() as snapshots:
            return file_changes(snapshots, first_turn, seen, self._layout.settings.max_review_bytes)

    def project_rules(self, first_turn: int) -> dict[str, str]:
        with self._snapshots() as snapshots:
            return project_rules(snapshots, first_turn)

    def files(self, before_turn: int | None) -> SnapshotFiles:
        return SnapshotFiles(self._layout.snapshots, before_turn)

    def finish_turn(self, turn: int, message: str, stop: Event | None = None) -> Published | None:
        with self._snapshots() as snapshots:
            if snapshots.state.turn > turn or not self._layout.state.exists():
                return None
        self._clear_programs()
        self._packages.put_clone_back()
        forget_scratch(self._layout)
        for name in (".git", *agent_settings.FOLDERS, *agent_settings.FILES):
            clean_up_frozen(self.path / name)
        self._attribution.finish()
        if self._layout.options.parent_id or not (self._layout.isolated and self.path.exists()):
            return None
        clone = Clone(self._layout)
        return clone.publish(clone.commit(turn, message), stop or Event())

    def diff(self, turn: int | None) -> bytes:
        with self._snapshots() as snapshots:
            rows = snapshots.rows() if turn is None else snapshots.rows(turn, turn)
            return full_patch(snapshots, edits_of(snapshots, rows), self.path)

    def outgoing(self, first_turn: int) -> Outgoing:
        with self._snapshots() as snapshots:
            if not self._layout.isolated:
                return outgoing(snapshots, first_turn, self.path)
            clone = Clone(self._layout)
            if not clone.is_set_up():
                return Outgoing()
            return not_committed(snapshots, clone.committed_files(), clone.submodules(), self.path)

    def commit_log(self, paths: Sequence[str] = ()) -> Log:
        if self._layout.isolated:
            return read_log(self._layout.repository, START, paths, as_user=False)
        return read_log(self.path, "HEAD", paths, as_user=True)

    def rollback(self, turn: int, as_turn: int, on_conflict: OnConflict = "refuse") -> RolledBack:
        self._packages.put_clone_back()
        plan, failed = self._attribution.revert(
            lambda snapshots: snapshots.record.all_rows(turn, as_turn), as_turn, on_conflict
        )
        unwritten = [f"{path} ({cause})" for path, cause in failed.items()]
        paths = (plan.lost, unwritten, plan.left, plan.merged, plan.overwritten)
        return RolledBack(self.changes(as_turn, as_turn), *(summaries.names(sorted(it)) for it in paths))

    def write(self, edits: Sequence[Edit], as_turn: int) -> tuple[str, ...]:
        try:
            plan, failed = self._attribution.revert(lambda _: rows_to_revert(edits), as_turn, "refuse")
        except Conflict as refusal:
            why = refusal.__cause__ or "your own files are in the way of the subgoal's, so none was written."
            raise Fault(str(why)) from None
        return summaries.names(sorted({*plan.lost, *plan.left, *failed}))

    def subgoal_work(self, stop: Event, safe: Callable[[str], str]) -> SubgoalFolder:
        def set_up() -> None:
            """It may fail where it has run before. The checks then tell whether anything is missing."""
            for command in self._layout.options.setup:
                self._shell(command, stop)

        return SubgoalFolder(self._layout, self._attribution, self.checks(1, stop, safe), set_up, stop)

    def free_packages(self, still_idle: Callable[[], bool]) -> int:
        return self._packages.free(still_idle)

    def remove(self, force: bool) -> None:
        layout = self._layout
        if not layout.state.exists():
            return
        if not force:
            self._packages.put_clone_back()
            Clone(layout).refuse_to_lose_work()
        self._clear_programs()
        with disk_errors(f"delete {layout.state}"):
            remove_folder(layout.state)

    def _snapshots(self) -> AbstractContextManager[SnapshotStore]:
        return open_store(self._layout.snapshots)

    def _clear_programs(self) -> None:
        self._lock.clear_session(Event())
        self._lock.forget_locks()
        put_links_back(self._layout)

    def _shell(self, command: str, stop: Event) -> CheckResult:
        def start(launch: Launch) -> AbstractContextManager[ProcessTree]:
            return spawn(self._layout, self._lock, launch, stop, "check")

        return run_shell(start, command, self._layout.settings.check_timeout_s, stop)

    def _admit(self) -> None:
        layout = self._layout
        try:
            admitted = check_disk(layout.settings, layout.options)
        except Invalid as refusal:
            raise Fault(str(refusal)) from None
        if layout.sandboxed and (problem := sandbox_problem(layout.settings)):
            raise Fault(problem)
        layout.create()
        self._refuse_if_moved(admitted)
        for folder in layout.opened:
            distrust(layout.settings.home, folder)

    def _refuse_if_moved(self, admitted: SessionOptions) -> None:
        """An agent in a folder further up could have swapped this one for a link to somewhere else."""
        record = self._layout.state / "real-path"
        first = record.read_bytes() if record.exists() else b""
        if not first:
            record.write_bytes(os.fsencode(admitted.workspace))
        elif os.fsdecode(first) != admitted.workspace:
            raise Fault(
                f"The workspace now leads to {admitted.workspace}. Put it back, or start a new session."
            )

    def _set_up_clone(self, stop: Event, on_setup: Callable[[str], None]) -> None:
        def set_up(command: str) -> None:
            on_setup(command)
            result = self._shell(command, stop)
            if not result.passed:
                failure = f"The setup command `{command}` exited with {result.exit_code}."
                raise SetupFailed(f"{failure}\n{clip(result.output, 4000)}".rstrip())

        self._packages.reinstall(stop, set_up)
        Clone(self._layout).create(stop)
        if self._layout.options.parent_id and not (inheritance := Inheritance(self._layout)).has_begun:
            inheritance.begin(Clone(self._layout).committed_files())
        steps = enumerate(self._layout.options.setup)
        marks = {self._layout.state / f"setup-{number}.done": command for number, command in steps}
        if undone := [mark for mark in marks if not mark.exists()]:
            with shared_cache(self._layout):
                for mark in undone:
                    set_up(marks[mark])
                    mark.touch()
        Clone(self._layout).record_baseline()
