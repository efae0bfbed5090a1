"""Brings a clone's work into the user's folder as uncommitted changes, beside their own."""

from pathlib import Path

from app.core.failures import Fault
from app.workspace.git import git, git_line, git_paths
from app.workspace.layout import UNCOMMITTED


class Taking:
    def __init__(self, source: Path, branch: str) -> None:
        self._source = source
        self._branch = f"refs/remotes/{branch}"
        self._taken = f"refs/taken/{branch}"  # the commit that the folder got last

    def merge_will_do(self) -> bool:
        """A merge would clash with changes that are both in the folder and on the branch."""
        return not self._commit_at(self._taken) and all(
            subject != UNCOMMITTED for _, subject in self._lacking()
        )

    def take(self, again: bool) -> list[str]:
        """Applies what is new since the last time, all or nothing. Returns the paths that it changed."""
        tip = self._commit_at(self._branch)
        if not tip:
            raise Fault(f"{self._source} has no {self._branch}. The session's next turn puts it there.")
        lacking = self._lacking("" if again else self._commit_at(self._taken))
        if not lacking:
            return []
        first, subject = lacking[0]
        span = ("-r", first if subject == UNCOMMITTED else f"{first}^", tip)
        paths = git_paths("diff-tree", "--name-only", *span, cwd=self._source)
        patch = git("diff-tree", "-p", "--binary", *span, cwd=self._source, as_user=True)
        try:
            if patch:
                git("apply", "--whitespace=nowarn", cwd=self._source, feed=[patch], as_user=True)
        except Fault as fault:
            raise Fault(
                f"Nothing was taken, because your files differ where the work changes them. {fault}\n"
                f"Commit them, and settle that with `git merge {self._branch}`."
            ) from None
        self._ask("update-ref", self._taken, tip)
        return paths

    def _lacking(self, taken: str = "") -> list[tuple[str, str]]:
        """The branch's commits that are not the user's yet, oldest first, with their subjects."""
        span = (self._branch, "--not", "HEAD", *filter(None, [taken]))
        lines = self._ask("rev-list", "--reverse", "--format=%H %s", *span).split("\n")[1::2]
        return [line.partition(" ")[::2] for line in lines]

    def _commit_at(self, ref: str) -> str:
        return self._ask("for-each-ref", "--format=%(objectname)", ref)

    def _ask(self, *arguments: str) -> str:
        return git_line(*arguments, cwd=self._source, as_user=True)
