"""Patterns in the manner of .gitignore, and the kinds of path that get special treatment."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from app.workspace.snapshots.gitignore import Rules, lineage

DEPENDENCY_FOLDERS = frozenset({"node_modules", ".venv", "venv", ".tox", ".nox", "site-packages"})
DISPOSABLE_FOLDERS = DEPENDENCY_FOLDERS | {".cache", ".gradle", ".next", ".turbo", ".parcel-cache"}
# Data goes by these names too, so they count only beside the file of a tool that builds into them.
_BUILT_BY = {
    "target": ("Cargo.toml", "pom.xml", "build.sbt"),
    "build": ("CMakeLists.txt", "meson.build", "build.gradle", "build.gradle.kts"),
}

# By its date, Cargo tells whether a crate's sources have changed since it was built.
_BUILD_STAMP = re.compile(r"(^|/)target/(.+/)?\.?fingerprint/([^/]+/)?dep-[^/]+\Z")
_DROPPING = re.compile(
    r"(^|/)(__pycache__(/[^/]+\.pyc(\.\d+)?)?|\.coverage(\.[^/]+\.\d+\.\w+)?"
    r"|(\.pytest_cache|\.mypy_cache|\.ruff_cache|\.hypothesis)/.*(?<!\.py)"
    r"|node_modules/\.(cache|vite|vite-temp)/.*)\Z",
    re.DOTALL,
)


def is_dropping(path: str) -> bool:
    """A cache that running the tests leaves behind, and that tools make again when it is missing."""
    return bool(_DROPPING.search(path)) or is_build_stamp(path)


def is_build_stamp(path: str) -> bool:
    return "fingerprint/" in path and bool(_BUILD_STAMP.search(path))


def is_disposable(root: Path, folder: str) -> bool:
    """Whether an ignored folder holds installed packages, caches or build output."""
    above, _, name = folder.rpartition("/")
    marks = (root / above / each for each in _BUILT_BY.get(name, ()))
    return name in DISPOSABLE_FOLDERS or is_dropping(f"{folder}/x") or any(map(os.path.exists, marks))


def literal(path: str) -> str:
    """The glob for exactly this path and what lies under it."""
    return "/" + re.sub(r"([\\*?\[\] ])", r"\\\1", path)


def glob_problem(glob: str) -> str | None:
    if not glob.isprintable():
        return "holds a control character"
    if ".." in glob.split("/") or glob.startswith("~"):
        return "leads out of the workspace"
    if glob == "." or not _compile([glob]):
        return "can match nothing"
    return None


class Globs:
    """A user's globs. `tests` or `*.lock` does not reach into installed packages; `.venv` does."""

    def __init__(self, globs: Iterable[str]) -> None:
        globs = list(globs)
        self._all = _compile(globs)
        self._naming_dependencies = _compile(
            glob for glob in globs if DEPENDENCY_FOLDERS.intersection(glob.split("/"))
        )

    def __bool__(self) -> bool:
        return bool(self._all)

    def match(self, path: str) -> bool:
        if not self._all:
            return False
        steps = lineage(path)
        for depth, name in enumerate(path.split("/")[:-1], 1):
            if name in DEPENDENCY_FOLDERS:
                named = _covers(self._naming_dependencies, steps) or _covers(self._all, steps[:depth])
                return named and _covers(self._all, steps)
        return _covers(self._all, steps)

    def match_link(self, path: str) -> bool:
        """A link may stand for a folder, so `tests/` and `tests/**` cover one named `tests`."""
        return self.match(path) or self.match(f"{path}/\x01")


def _compile(globs: Iterable[str]) -> Rules:
    return Rules(glob[1:] if glob.startswith("./") else glob for glob in globs)


def _covers(rules: Rules, steps: list[str]) -> bool:
    """Unlike in git, `!tests/new` makes an exception to `tests`."""
    return bool(rules) and next((each for each in map(rules.verdict, steps[::-1]) if each is not None), False)
