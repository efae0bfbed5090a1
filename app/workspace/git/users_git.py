"""The user's own git, without anything in it that an agent could have written."""

import os
import re
import shlex
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from app.core.failures import Fault
from app.search_path import trusted_path
from app.workspace.git.command import GitFailed, git, git_line
from app.workspace.git.repository import find_repository

_PROGRAM_KEY = re.compile(
    r"core\.(sshcommand|askpass|gitproxy)|credential\.(.*\.)?helper|gpg\.(.*\.)?(program|defaultkeycommand)"
    r"|remote\..*\.(uploadpack|receivepack)|lfs\..*\.(path|args|clean)"
)
_FILTER_KEY = re.compile(r"(filter\..+)\.(?:clean|smudge|process)")


class Setting(NamedTuple):
    file: Path
    key: str
    value: str


class UsersGit:
    def __init__(self, folder: Path) -> None:
        repository = find_repository(folder)
        if repository is None:
            raise Fault(
                f"{folder} is not in a git repository, so there is nowhere to send the work. "
                "`autopilot diff` prints it as a patch."
            )
        self.top, self.common_dir = repository.top, repository.common_dir

    def run(
        self, *arguments: str, feed: Iterable[bytes] = (), config: Mapping[str, str] | None = None
    ) -> bytes:
        """It may ask for a password or a passphrase."""
        settings = self.without_hooks | dict(config or {})
        return git(*arguments, cwd=self.top, feed=feed, as_user=True, attended=True, config=settings)

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).strip()

    def answer(self, *arguments: str) -> str:
        """Empty if git has none."""
        with suppress(GitFailed):
            return self.line(*arguments)
        return ""

    def fields(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self.run(command, "-z", *arguments)).split("\0")[:-1]

    def setting(self, key: str) -> str:
        return next((each.value for each in reversed(self.settings) if each.key == key), "")

    @cached_property
    def settings(self) -> list[Setting]:
        listing = git("config", "-z", "--list", "--show-origin", cwd=self.top, as_user=True)
        fields = os.fsdecode(listing).split("\0")[:-1]
        return [
            Setting(self._real(origin.removeprefix("file:")), *entry.partition("\n")[::2])
            for origin, entry in zip(fields[::2], fields[1::2], strict=True)
        ]

    @cached_property
    def without_hooks(self) -> dict[str, str]:
        """For those that settings declare. `git` itself turns off the folder of hooks."""
        declared = (re.fullmatch(r"(hook\..+)\.command", each.key) for each in self.settings)
        return {f"{found[1]}.enabled": "false" for found in declared if found}

    @cached_property
    def git_dir(self) -> str:
        return git_line("rev-parse", "--absolute-git-dir", cwd=self.top, as_user=True)

    @contextmanager
    def safe_filters(self) -> Iterator[dict[str, str]]:
        """Settings under which each filter runs in an empty work tree, where it finds no agent's code.

        One that the project's own files define, or that names one of them by its whole path, fails.
        """
        config = dict(self.without_hooks)
        with tempfile.TemporaryDirectory() as empty:
            for file, key, command in self.settings:
                if not (command and (found := _FILTER_KEY.fullmatch(key))):
                    continue
                if named := self._in_project(file) or min(self._files_named_in(command, True), default=""):
                    why = f"The filter uses {named}, which an agent can write, so it is not run."
                    config[key] = f"echo {shlex.quote(why)} >&2; false"
                else:
                    places = {"GIT_DIR": self.git_dir, "GIT_WORK_TREE": empty, "PATH": path_outside(self.top)}
                    variables = shlex.join(f"{name}={value}" for name, value in places.items())
                    config[key] = f"export {variables}; cd {shlex.quote(empty)} || exit; {command}"
                # Else git would go on without a filter that fails. A required one needs both directions.
                config[f"{found[1]}.required"] = "true"
                for other in (f"{found[1]}.clean", f"{found[1]}.smudge"):
                    config.setdefault(other, "cat")
            yield config

    def _files_named_in(self, command: str, only_whole: bool = False) -> set[str]:
        """The project's files that a command names, by their paths from the top."""
        words = filter(None, re.split(r"""["'\s;|&!=]+""", command))
        quoted = re.findall(r"""["']([^"']+)["']""", command)
        given = map(os.path.expanduser, (*words, *quoted))
        paths = (self._in_project(self._real(it)) for it in given if os.path.isabs(it) or not only_whole)
        return {path for path in paths if path and os.path.lexists(self.top / path)}

    def refuse_to_run(self, written: Collection[str]) -> None:
        """Raises Fault if git's settings, or a program that they name, are among these files."""
        if ".lfsconfig" in written:
            raise Fault(
                "The session changed .lfsconfig, which says where your large files are uploaded. "
                "Nothing was sent. Read that change, then send the work yourself."
            )
        for each in self.settings:
            named = self._files_named_in(each.value) if _PROGRAM_KEY.fullmatch(each.key) else set()
            if planted := sorted({self._in_project(each.file), *named}.intersection(written)):
                raise Fault(
                    f"The session changed {planted[0]}, which your git uses for `{each.key}`, "
                    "outside the sandbox. Nothing was sent. Read that change, then send the work yourself."
                )

    def _real(self, path: str) -> Path:
        """The last part is kept: a virtual environment's Python is a link out of the project."""
        whole = self.top / path
        return Path(os.path.realpath(whole.parent), whole.name)

    def _in_project(self, path: Path) -> str:
        inside = self.top in path.parents and ".git" not in path.relative_to(self.top).parts
        return str(path.relative_to(self.top)) if inside else ""


def path_outside(folder: Path) -> str:
    """PATH without the project's own folders, such as `.venv/bin`, where an agent may have put a `git`."""
    top = found.top if (found := find_repository(folder)) else folder
    entries = map(Path, trusted_path().split(os.pathsep))
    return os.pathsep.join(
        str(each) for each in entries if not (each.is_relative_to(top) or each.resolve().is_relative_to(top))
    )
