"""Which paths are ignored: watched like any other, but their content is never shown."""

import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path

from platformdirs.unix import Unix

from app.disk import read_text
from app.sandbox.toolchains.programs import is_environment
from app.workspace.git.command import users_path
from app.workspace.git.repository import find_repository
from app.workspace.snapshots.gitignore import Rules, lineage, parent
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS

# These hold in a folder without any rules too. A project's own `!name` overrides them.
_USUAL = (
    *(f"{name}/" for name in sorted(DEPENDENCY_FOLDERS - {"venv"})),
    *("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "*.egg-info/"),
    *(".coverage", ".coverage.*", ".DS_Store"),
    *(".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template"),
)

OuterRules = list[tuple[str, str]]  # the workspace's path as a file of rules sees it, and that file's text


class IgnoreRules:
    """A folder's path ends in a slash; the top is ""."""

    def __init__(self, root: Path, outer: OuterRules, rules_in: Callable[[str], str] | None = None) -> None:
        """`rules_in` gives the text of a folder's .gitignore, in place of the one on disk."""
        self._root = root
        self._outer = [(prefix, _compile(text)) for prefix, text in [*outer, ("", "\n".join(_USUAL))]]
        self._rules_in = rules_in or self._on_disk
        self._inner: dict[str, Rules] = {}

    def ignore(self, path: str) -> bool:
        """Whether the nearest rule for this path ignores it, whatever holds for the folders above."""
        for rules, relative in self._applying(path):
            if (verdict := rules.verdict(relative)) is not None:
                return verdict
        # Source code goes by this name too.
        return f"/{path}".endswith("/venv/") and is_environment(self._root / path)

    def cover(self, path: str) -> bool:
        """Whether this path or a folder above it is ignored."""
        return any(map(self.ignore, lineage(path)))

    def files_besides(self, known: Container[str]) -> Iterator[str]:
        """The files that are neither ignored nor `known`, outside any `.git`."""
        for top, folders, files in os.walk(self._root):
            folder = f"{top}/".removeprefix(f"{self._root}/")
            folders[:] = [name for name in folders if name != ".git" and not self.ignore(f"{folder}{name}/")]
            paths = (folder + name for name in files)
            yield from (path for path in paths if path not in known and not self.ignore(path))

    def _on_disk(self, folder: str) -> str:
        file = self._root / folder / ".gitignore"
        return "" if file.is_symlink() else read_text(file)

    def _applying(self, path: str) -> Iterator[tuple[Rules, str]]:
        folder = path
        while folder:
            folder = parent(folder)
            if folder not in self._inner:
                self._inner[folder] = _compile(self._rules_in(folder))
            if self._inner[folder]:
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
    found = [("" if base == root else f"{root.relative_to(base)}/", read_text(file)) for base, file in files]
    # A repository that ignores the whole workspace, as one of dotfiles does, says nothing about its inside.
    return [(at, text) for at, text in found if not (at and any(map(_compile(text).verdict, lineage(at))))]


def _users_rules(root: Path) -> Path:
    return root / (users_path("core.excludesFile", root) or Unix("git").user_config_path / "ignore")


def _compile(text: str) -> Rules:
    return Rules(line.removesuffix("\r") for line in text.removeprefix("\ufeff").split("\n"))
