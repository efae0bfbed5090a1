"""Brings a clone's work into the user's folder as uncommitted changes, beside their own.

The merge is made aside, and each file is then moved into place whole. So a kill leaves every file either
as it was or as it should be, and a journal tells the repeat which is which.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.core.failures import Fault
from app.disk import disk_errors, remove_folder
from app.failpoints import failpoint
from app.workspace.git.command import git, git_line
from app.workspace.git.placing import Journal, Move, fingerprint, obstacles, place
from app.workspace.git.staging import ScratchIndex, files_among
from app.workspace.git.users_git import UsersGit
from app.workspace.layout import UNCOMMITTED
from app.workspace.snapshots.entries import some_of

_SCRATCH = ".autopilot-take"  # in the user's folder, since a rename cannot cross file systems


@dataclass(frozen=True)
class Taken:
    paths: list[str]
    conflicts: list[str]


class CloneBranch:
    def __init__(self, source: Path, branch: str) -> None:
        self._source = source
        self._name = branch
        self._branch = f"refs/remotes/{branch}"
        self._start = f"refs/{branch}/start"  # the commit before the first turn
        self._taken = f"refs/{branch}/taken"  # the commit that the folder got last

    def merge_will_do(self) -> bool:
        """A merge would clash with changes that are both in the folder and on the branch."""
        unmerged_start = self._ask("log", "-1", "--format=%s", self._start, "--not", "HEAD")
        return unmerged_start != UNCOMMITTED and not self._commit_at(self._taken)

    @disk_errors("take the work")
    def take(self, again: bool = False, mark_conflicts: bool = False) -> Taken:
        """Merges what is new since the last time into the files. The user's index is not touched."""
        tip = self._commit_at(self._branch)
        if not tip:
            raise Fault(f"{self._source} has no {self._branch}. The session's next turn puts it there.")
        with self._scratch() as index:
            journal = Journal(self._git_path(f"{self._name}.take"))
            had = self._start if again else self._commit_at(self._taken) or self._start
            lacking = self._ask("rev-list", tip, "--not", had, "HEAD").split()
            moves = self._not_reset(index, journal.moves_made(self._source))
            if lacking:
                drafts = index.file.with_name("files")
                rest = self._merge(index, drafts, f"{lacking[-1]}^", tip, moves, mark_conflicts)
                journal.begin(moves, rest)
                place(self._source, drafts, rest, journal)
                moves += rest
            self._git_path(f"{self._taken}.lock").unlink(missing_ok=True)  # only a killed `take` leaves one
            index.run("update-ref", self._taken, tip)
            failpoint("take_recorded")
            journal.discard()
        return Taken(sorted({move.path for move in moves}), sorted({m.path for m in moves if m.conflict}))

    def _not_reset(self, index: ScratchIndex, made: list[Move]) -> list[Move]:
        """Leaves out the files that are as in HEAD again, as after `git checkout .`."""
        if not made:
            return []
        paths = {move.path for move in made}
        present = files_among(self._source, paths)
        index.run("read-tree", "HEAD")
        uncommitted = index.changes("HEAD", index.tree(present, paths.difference(present)))
        return [move for move in made if move.path in uncommitted]

    def _merge(
        self, index: ScratchIndex, drafts: Path, base: str, tip: str, made: list[Move], mark_conflicts: bool
    ) -> list[Move]:
        """Drafts the files that have to change, and touches none of the user's."""
        source, nothing = self._source, "Nothing more was taken" if made else "Nothing was taken"
        base = index.tree_with(base, {move.path: move.entry for move in made})
        changed = index.changes(base, tip)
        present = files_among(source, changed)
        before = {path: fingerprint(source / path) for path in present}
        index.run("read-tree", tip)
        ours = index.tree(present, changed.keys() - before.keys())
        there_already = changed.keys() - index.changes(ours, tip).keys()
        if there_already == changed.keys():
            return []
        base = index.tree_with(base, {path: changed[path] for path in there_already})
        patch = git("diff-tree", "-p", "--binary", "--full-index", base, tip, cwd=source, as_user=True)
        index.run("read-tree", ours)
        try:
            conflicts = set(index.apply(patch))
        except Fault as fault:
            raise Fault(f"{nothing}: the work does not fit your files. {fault}") from None
        if conflicts and not mark_conflicts:
            raise Fault(
                f"{nothing}: you and the agent changed the same lines of {some_of(conflicts)}. "
                "With --conflicts, both versions are written, between markers."
            )
        paths = sorted(changed.keys() - there_already)
        drafts.mkdir()
        index.write_out(
            drafts, set(index.fields("ls-files", "-z")).intersection(paths) - conflicts, conflicts
        )
        failpoint("take_drafted")
        after = {path: fingerprint(drafts / path) for path in files_among(drafts, paths)}
        moves = [
            Move(path, changed[path], before.get(path, ""), after.get(path, ""), path in conflicts)
            for path in paths
        ]
        if in_the_way := obstacles(source, moves):
            raise Fault(f"{nothing}: these of yours are in the way: {some_of(in_the_way)}. Move them first.")
        return sorted(moves, key=lambda move: bool(move.after))  # a removal may make room for a new file

    @contextmanager
    def _scratch(self) -> Iterator[ScratchIndex]:
        """An index in an empty folder, for one `take` at a time. It waits for the git of a killed one."""
        lock_file, scratch = self._git_path("autopilot/take.lock"), self._source.absolute() / _SCRATCH
        lock_file.parent.mkdir(exist_ok=True)
        with lock_file.open("a") as lock, UsersGit(self._source.resolve()).safe_filters() as config:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                remove_folder(scratch)
                scratch.mkdir()
                (scratch / ".gitignore").write_text("*\n")
                yield ScratchIndex(scratch / "index", self._source, {}, True, [lock.fileno()], config)
            finally:
                remove_folder(scratch)
                fcntl.flock(lock, fcntl.LOCK_UN)  # a filter may have left a daemon that inherited it

    def _git_path(self, name: str) -> Path:
        return self._source / self._ask("rev-parse", "--git-path", name)

    def _commit_at(self, ref: str) -> str:
        return self._ask("for-each-ref", "--format=%(objectname)", ref)

    def _ask(self, *arguments: str) -> str:
        return git_line(*arguments, cwd=self._source, as_user=True)
