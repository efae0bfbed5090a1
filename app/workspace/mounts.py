"""The sandbox's view of the disk: nothing, but for what is opened here."""

import os
from collections.abc import Iterable
from enum import Enum
from pathlib import Path


class Access(Enum):
    EMPTY = "--tmpfs"
    READ = "--ro-bind"
    WRITE = "--bind"


class Mounts:
    """Rules by real path. The deepest rule above a path decides, and a later rule replaces an earlier."""

    def __init__(self) -> None:
        self._rules: dict[Path, Access] = {}
        self._links: dict[Path, Path] = {}
        self._substitutes: dict[Path, Path] = {}

    def add(self, access: Access, paths: Iterable[Path]) -> None:
        for path in filter(os.path.exists, paths):
            real = Path(os.path.realpath(path))
            if access is not Access.READ or self.access(real) is not Access.READ:
                self._rules[real] = access
            if real != path:
                self._links[Path(os.path.abspath(path))] = real

    def forget_below(self, folder: Path) -> None:
        self._rules = {path: access for path, access in self._rules.items() if folder not in path.parents}

    def link(self, path: Path, target: Path) -> None:
        """Make `path` lead to `target`, unless something is mounted there."""
        if not any(each.is_relative_to(path) for each in (*self._rules, *self._links)):
            self._links[path] = target

    def access(self, path: Path) -> Access:
        return next(
            (self._rules[each] for each in (path, *path.parents) if each in self._rules), Access.EMPTY
        )

    def pin(self, path: Path) -> None:
        """Make a path read-only, and mount the writable folders above it, so that none can be renamed."""
        for parent in path.parents:
            if self.access(parent) is not Access.WRITE:
                break
            self._rules[parent] = Access.WRITE
        self._rules[path] = Access.READ

    def substitute(self, file: Path, copy: Path) -> None:
        """Show `copy` in place of a file that would be seen."""
        real = Path(os.path.realpath(file))
        if self.access(real) is not Access.EMPTY:
            self._rules[real], self._substitutes[real] = Access.READ, copy

    def arguments(self) -> list[str]:
        arguments = []
        for path, access in sorted(self._rules.items()):
            if access is not Access.EMPTY:
                arguments += [access.value, str(self._substitutes.get(path, path)), str(path)]
            elif path.is_dir():
                arguments += [access.value, str(path)]
            else:
                arguments += [Access.READ.value, os.devnull, str(path)]
        for path, target in self._links.items():
            if self.access(path) is Access.EMPTY and self._links.keys().isdisjoint(path.parents):
                arguments += ["--symlink", str(target), str(path)]
        return arguments
