"""Which paths are ignored: watched like any other, but their content is never shown."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec
from platformdirs.unix import Unix

from app.core.failures import Fault
from app.workspace.git import git_line
from app.workspace.globs import DEPENDENCY_FOLDERS, compile_globs
from app.workspace.repository import find_repository

# These hold in a folder without any rules too. A project's own `!name` overrides them.
_USUAL = (
    *(f"{name}/" for name in sorted(DEPENDENCY_FOLDERS)),
    *("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "*.egg-info/"),
    *(".coverage", ".coverage.*", ".DS_Store"),
    *(".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template"),
)

OuterRules = list[tuple[str, str]]  # the workspace's path as a file of rules sees it, and that file's text


class IgnoreRules:
    def __init__(self, outer: OuterRules, rules_in: Callable[[str], str]) -> None:
        """`rules_in` gives the text of a folder's .gitignore. Folders end in a slash; the top is ""."""
        self._outer = [(prefix, _compile(text)) for prefix, text in [*outer, ("", "\n".join(_USUAL))]]
        self._rules_in = rules_in
        self._inner: dict[str, GitIgnoreSpec] = {}

    def ignore(self, path: str) -> bool:
        """Whether the nearest rule for this path ignores it. A folder's path ends in a slash."""
        verdicts = (rules.check_file(relative).include for rules, relative in self._applying(path))
        return next((verdict for verdict in verdicts if verdict is not None), False)

    def _applying(self, path: str) -> Iterator[tuple[GitIgnoreSpec, str]]:
        folder = path
        while folder:
            folder = folder[: folder.rfind("/", 0, -1) + 1]
            if folder not in self._inner:
                self._inner[folder] = _compile(self._rules_in(folder))
            if self._inner[folder].patterns:
                yield self._inner[folder], path[len(folder) :]
        for prefix, rules in self._outer:
            yield rules, prefix + path


def outer_rules(root: Path) -> OuterRules:
    """The rules from outside a folder, nearest first: its repository's and the user's own."""
    repository = find_repository(root)
    if repository is None:
        return []
    top = repository.top
    files = [(each, each / ".gitignore") for each in root.parents if each.is_relative_to(top)]
    files += [(top, repository.common_dir / "info" / "exclude"), (top, _users_rules(root))]
    found = [("" if base == root else f"{root.relative_to(base)}/", read_rules(file)) for base, file in files]
    # A repository that ignores the whole workspace, as one of dotfiles does, says nothing about its inside.
    return [(prefix, text) for prefix, text in found if not (prefix and _compile(text).match_file(prefix))]


def read_rules(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(2**20))
    return ""


def _users_rules(root: Path) -> Path:
    with suppress(Fault):
        return root / git_line("config", "--path", "core.excludesFile", cwd=root, as_user=True)
    return Unix("git").user_config_path / "ignore"


def _compile(text: str) -> GitIgnoreSpec:
    return compile_globs(text.removeprefix("\ufeff").splitlines())
