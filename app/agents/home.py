"""The folder that stands in for an agent's own, such as ~/.claude, so that nothing it writes is ever loaded.

It is made anew for each run from the user's settings. Only the session's conversations last from run to
run, and only a refreshed login finds its way back to the user.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from app.agents.login import Login, shared
from app.disk import disk_errors, remove_folder


@dataclass(frozen=True, slots=True)
class Home:
    folder: Path
    original: Path  # the user's own
    shown: Sequence[Path] = ()  # the user's settings; those in `original` are linked from here
    files: Mapping[str, str] = field(default_factory=dict, repr=False)  # written here, by name
    kept: Sequence[str] = ()  # the entries that hold conversations; none if the folder is for one run
    logins: Sequence[Login] = ()
    # Brings in the conversations with these ids, which a session may have begun in the user's own folder.
    adopt: Callable[[Home, Sequence[str]], None] = lambda _home, _ids: None

    @contextmanager
    def opened(self, conversations: Callable[[], Sequence[str]]) -> Iterator[None]:
        with disk_errors("make the agent's own folder"):
            is_new = not self.folder.exists()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if is_new and self.kept and (ids := conversations()):
                self.adopt(self, ids)
            self._empty()
            self._furnish()
        try:
            with shared(self.logins, self.original, self.folder):
                yield
        finally:
            with disk_errors("clear the agent's own folder"):
                self._empty() if self.kept else remove_folder(self.folder)

    def copy_in(self, pattern: str) -> None:
        """What matches in the user's folder, to the same place in this one."""
        for found in self.original.glob(pattern):
            copy = self.folder / found.relative_to(self.original)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if found.is_dir():
                shutil.copytree(found, copy, symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copyfile(found, copy, follow_symlinks=False)

    def _empty(self) -> None:
        """A login that a killed worker left may be newer than the user's, so it stays until it is shared."""
        self.folder.chmod(0o700)
        for login in self.logins:
            login.share(self.original, self.folder)
        for entry in self.folder.iterdir():
            if entry.name in self.kept and not entry.is_symlink():
                continue
            if entry.is_dir(follow_symlinks=False):
                entry.chmod(0o700)
                remove_folder(entry)
            else:
                entry.unlink()

    def _furnish(self) -> None:
        for name, text in self.files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            with (self.folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
        inside = (each for each in self.shown if self.original in each.parents)
        for name in {each.relative_to(self.original).parts[0] for each in inside} - set(self.kept):
            if not os.path.lexists(self.folder / name):
                (self.folder / name).symlink_to(self.original / name)
