"""Reads how a repository's commits are worded."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from app.core.commits.style import Log
from app.core.failures import Fault
from app.workspace.git.command import git
from app.workspace.layout import UNCOMMITTED

RECENT = 40
SEARCHED = 200  # for commits to the same files


def read_log(folder: Path, start: str, paths: Collection[str], as_user: bool) -> Log:
    """Empty where there is no repository or no commit. `paths` start at the folder."""

    def commits(*options: str) -> list[list[str]]:
        with suppress(Fault):
            form = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%x00%s")
            config, env = {"core.quotePath": "false"}, {"GIT_NO_LAZY_FETCH": "1"}
            said = git(
                "log", *form, *options, start, "--", cwd=folder, as_user=as_user, config=config, env=env
            )
            found = (each.split("\n") for each in said.decode(errors="replace").split("\0")[1:])
            return [lines for lines in found if lines[0] not in ("", UNCOMMITTED)]
        return []

    wanted = set(paths)
    with_files = commits(f"-{SEARCHED}", "--name-only", "--no-renames", "--relative") if wanted else []
    return Log(
        tuple(subject for subject, *_ in commits(f"-{RECENT}")),
        tuple(subject for subject, *files in with_files if not wanted.isdisjoint(files)),
    )
