"""Brings a clone's work into the user's folder as uncommitted changes, beside their own."""

from dataclasses import dataclass
from pathlib import Path

from app.core.failures import Fault
from app.workspace.git.command import git, git_line, git_paths
from app.workspace.git.staging import index_of_folder
from app.workspace.layout import UNCOMMITTED
from app.workspace.snapshots.entries import some_of


@dataclass(frozen=True)
class Taken:
    paths: list[str]
    conflicts: list[str]


class CloneBranch:
    def __init__(self, source: Path, branch: str) -> None:
        self._source = source
        self._branch = f"refs/remotes/{branch}"
        self._start = f"refs/{branch}/start"  # the commit before the first turn
        self._taken = f"refs/{branch}/taken"  # the commit that the folder got last

    def merge_will_do(self) -> bool:
        """A merge would clash with changes that are both in the folder and on the branch."""
        unmerged_start = self._ask("log", "-1", "--format=%s", self._start, "--not", "HEAD")
        return unmerged_start != UNCOMMITTED and not self._commit_at(self._taken)

    def take(self, again: bool = False, mark_conflicts: bool = False) -> Taken:
        """Merges what is new since the last time into the files. The user's index is not touched."""
        tip = self._commit_at(self._branch)
        if not tip:
            raise Fault(f"{self._source} has no {self._branch}. The session's next turn puts it there.")
        had = self._start if again else self._commit_at(self._taken) or self._start
        lacking = self._ask("rev-list", tip, "--not", had, "HEAD").split()
        taken = self._merge(f"{lacking[-1]}^", tip, mark_conflicts) if lacking else Taken([], [])
        self._ask("update-ref", self._taken, tip)
        return taken

    def _merge(self, base: str, tip: str, mark_conflicts: bool) -> Taken:
        source = self._source
        changed = git_paths("diff-tree", "-r", "--name-only", base, tip, cwd=source)
        with index_of_folder(source, tip, changed) as trial:
            paths = trial.fields("diff-index", "--cached", "--name-only", "-z", tip)
            if not paths:
                return Taken([], [])
            there_already = (f":(exclude,literal){path}" for path in set(changed).difference(paths))
            span = (base, tip, "--", *there_already)
            patch = git("diff-tree", "-p", "--binary", "--full-index", *span, cwd=source, as_user=True)
            try:
                conflicts = trial.apply(patch, "--cached")
            except Fault as fault:
                raise Fault(f"Nothing was taken: the work does not fit your files. {fault}") from None
            if conflicts and not mark_conflicts:
                raise Fault(
                    f"Nothing was taken: you and the agent changed the same lines of {some_of(conflicts)}. "
                    "With --conflicts, both versions are written, between markers."
                )
        with index_of_folder(source, tip, changed) as index:
            return Taken(paths, index.apply(patch))

    def _commit_at(self, ref: str) -> str:
        return self._ask("for-each-ref", "--format=%(objectname)", ref)

    def _ask(self, *arguments: str) -> str:
        return git_line(*arguments, cwd=self._source, as_user=True)
