"""What a sandboxed program may see and write, in terms that any back end can enforce."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from app.sandbox.network.gate import Gate

_SHARED = ("/tmp", "/var/tmp", "/run", "/proc", "/dev")


class Access(Enum):
    HIDDEN = auto()  # a hidden folder is empty, and what is written in it is thrown away
    READ = auto()
    WRITE = auto()
    THROWAWAY = auto()  # a folder is seen as it is, and what is written in it is thrown away


@dataclass
class Policy:
    """All is hidden at first. The deepest rule above a path decides, and a later rule replaces an earlier."""

    rules: dict[Path, Access] = field(default_factory=dict)  # by real path
    links: dict[Path, Path] = field(default_factory=dict)  # hidden paths that must lead somewhere else
    backing: dict[Path, Path] = field(default_factory=dict)  # hidden folders, and where their content is kept
    substitutes: dict[Path, Path] = field(default_factory=dict)  # files, and the copies shown instead
    frozen: list[Path] = field(default_factory=list)  # never written, made or renamed, whatever the rules
    spare_home: Path | None = None  # a path that a back end may use as HOME, if it cannot cover the real one
    gate: Gate | None = None  # the only way out; without one, the network is open

    def add(self, access: Access, paths: Iterable[Path]) -> None:
        """Paths that do not exist are left out."""
        for path in filter(os.path.exists, paths):
            real = Path(os.path.realpath(path))
            if access is not Access.READ or self.access(real) is not Access.READ:
                self.rules[real] = access
            if real != path:
                self.links[Path(os.path.abspath(path))] = real

    def forget_below(self, folder: Path) -> None:
        self.rules = {
            path: it for path, it in self.rules.items() if path == folder or not within(path, folder)
        }

    def link(self, path: Path, target: Path) -> None:
        """Make `path` lead to `target`, unless a rule opens something there."""
        if not any(within(each, path) for each in (*self.rules, *self.links)):
            self.links[path] = target

    def substitute(self, file: Path, copy: Path) -> None:
        """Show `copy`, read-only, in place of a file that would be seen."""
        real = Path(os.path.realpath(file))
        if self.access(real) is not Access.HIDDEN:
            self.rules[real], self.substitutes[real] = Access.READ, copy

    def replaceable_links(self) -> list[Path]:
        """The frozen paths that no back end can hold: symbolic links in folders that can be written."""
        links = (each.parent.resolve() / each.name for each in self.frozen if each.is_symlink())
        return [each for each in links if self.access(each.parent) is Access.WRITE]

    def access(self, path: Path) -> Access:
        rules, folder = {str(each): access for each, access in self.rules.items()}, str(path)
        while folder not in rules and folder != (parent := os.path.dirname(folder)):
            folder = parent
        return rules.get(folder, Access.HIDDEN)


def within(path: Path | str, folder: Path) -> bool:
    """As `is_relative_to`, for absolute paths. Every start asks this thousands of times, and that is slow."""
    return f"{path!s}/".startswith(f"{str(folder).removesuffix('/')}/")


def too_wide(path: Path, service: Path) -> bool:
    """Whether opening this real path would lay open the home folder, the service or shared sockets."""
    return any(within(each, path) for each in private_folders(service))


def private_folders(service: Path) -> list[str]:
    return [os.path.realpath(each) for each in (Path.home(), service, tempfile.gettempdir(), *_SHARED)]
