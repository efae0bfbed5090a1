"""Patterns in the manner of .gitignore, and the kinds of path that get special treatment."""

import re
from collections.abc import Iterable
from contextlib import suppress

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

DEPENDENCY_FOLDERS = frozenset({"node_modules", ".venv", "venv", ".tox", ".nox", "site-packages"})

_MAX_STARS = 4
_DROPPING = re.compile(
    r"(^|/)(__pycache__(/[^/]+\.pyc(\.\d+)?)?|\.coverage(\.[^/]+\.\d+\.\w+)?"
    r"|(\.pytest_cache|\.mypy_cache|\.ruff_cache|\.hypothesis)/.*(?<!\.py)"
    r"|node_modules/\.(cache|vite|vite-temp)/.*)\Z",
    re.DOTALL,
)


def is_dropping(path: str) -> bool:
    """A cache that running the tests leaves behind, and that tools make again when it is missing."""
    return bool(_DROPPING.search(path))


def compile_globs(lines: Iterable[str]) -> GitIgnoreSpec:
    """Like git, this skips a line that makes no sense."""
    patterns = []
    for line in filter(_is_tame, lines):
        with suppress(ValueError, re.error):
            patterns.append(GitIgnoreSpecPattern(line[1:] if line.startswith("./") else line))
    return GitIgnoreSpec(patterns)


def _is_tame(line: str) -> bool:
    """Each further star multiplies the time that a match can take, and agents write .gitignore files."""
    return 0 < len(line) < 1000 and len(re.findall(r"\*+", line)) <= _MAX_STARS


def literal(path: str) -> str:
    """The glob for exactly this path and what lies under it."""
    return "/" + re.sub(r"([\\*?\[\] ])", r"\\\1", path)


def glob_problem(glob: str) -> str | None:
    if not glob.isprintable():
        return "holds a control character"
    if ".." in glob.split("/") or glob.startswith("~"):
        return "leads out of the workspace"
    if glob and not _is_tame(glob):
        return f"is too long or has more than {_MAX_STARS} wildcards"
    if glob in (".", "./") or not any(each.include is not None for each in compile_globs([glob]).patterns):
        return "can match nothing"
    return None


class Globs:
    """A user's globs. `tests` or `*.lock` does not reach into installed packages; `.venv` does."""

    def __init__(self, globs: Iterable[str]) -> None:
        globs = list(globs)
        self._all = compile_globs(globs)
        self._naming_dependencies = compile_globs(
            glob for glob in globs if DEPENDENCY_FOLDERS.intersection(glob.split("/"))
        )

    def match(self, path: str) -> bool:
        path = path.replace("\n", "?")  # the patterns' wildcards stop at a line break
        if not self._all.patterns or not self._all.match_file(path):
            return False
        parts = path.split("/")
        for depth, name in enumerate(parts[:-1], 1):
            if name in DEPENDENCY_FOLDERS:
                folder = "/".join(parts[:depth])
                return self._all.match_file(folder) or self._naming_dependencies.match_file(path)
        return True

    def match_link(self, path: str) -> bool:
        """A link may stand for a folder, so `tests/` and `tests/**` cover one named `tests`."""
        return self.match(path) or self.match(f"{path}/\x01")
