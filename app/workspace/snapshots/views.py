"""The folder as the last snapshot holds it, or as it would be without the session's work since a turn.

Nothing here reads the disk, so no link leads anywhere. Ignored files and their copies stay out.
"""

import io
import posixpath
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from app.workspace.snapshots.contents import MANIFEST
from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.history import edits_since
from app.workspace.snapshots.listings import Tree, read_listing, walk
from app.workspace.snapshots.store import SnapshotStore, open_store

LARGEST_READ = 16 * 2**20
HEAD_BYTES = 8000


class View:
    """`undone` are the edits that it goes without."""

    def __init__(self, snapshots: SnapshotStore, undone: list[Edit]) -> None:
        self._snapshots = snapshots
        self._top = snapshots.state.snapshot.top
        self._tree = Tree(snapshots.contents, self._top)
        self._before = {edit.path: edit.before for edit in undone}

    def file(self, path: str) -> Entry | None:
        return self._before[path] if path in self._before else self._tree.file(path)

    def text(self, path: str) -> str:
        """Empty unless it is a file that may be shown. A link is followed once, within the folder."""
        entry = self.file(path)
        if entry and stat.S_ISLNK(entry.mode):
            target = self._snapshots.content(entry).decode(errors="replace")
            entry = self.file(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        return (as_text(self._snapshots.content(entry)) or "") if entry and self.shows(entry) else ""

    def shows(self, entry: Entry, largest: int = LARGEST_READ) -> bool:
        hidden = entry.ignored or self._snapshots.record.is_secret(entry.digest)
        return entry.kept and entry.size <= largest and not hidden

    def files_under(self, folder: str) -> dict[str, Entry]:
        """`folder` ends in a slash; the top is ""."""
        contents, start = self._snapshots.contents, self._top
        for name in folder.split("/")[:-1]:
            start = read_listing(contents, start).get(name)
        present = {folder + path: entry for path, entry in walk(contents, start, lambda it: not it.ignored)}
        found = present | {path: entry for path, entry in self._before.items() if path.startswith(folder)}
        return {path: it for path, it in found.items() if it and not (it.is_plain_folder or it.ignored)}


@dataclass(frozen=True)
class SnapshotFiles:
    """Implements `Files`. Each call opens the store, so any thread may make it."""

    snapshots: Path
    before_turn: int | None  # None for the files as they are now

    def open(self, path: str) -> IO[bytes] | list[str]:
        with open_store(self.snapshots) as snapshots:
            view, name = self._view(snapshots), _normal(path)
            if entry := view.file(name):
                if not view.shows(entry):
                    raise ValueError(f"{path} is ignored, too large or no plain file, so it is not shown.")
                return io.BytesIO(snapshots.content(entry))
            folder = name and f"{name}/"
            below = (each.removeprefix(folder).partition("/") for each in view.files_under(folder))
            if names := {first + slash for first, slash, _ in below}:
                return list(names)
        raise ValueError(f"There is no file {path}, or it is ignored.")

    def under(self, path: str, largest: int) -> Iterator[tuple[str, bytes]]:
        with open_store(self.snapshots) as snapshots:
            view, name = self._view(snapshots), _normal(path)
            found = {name: entry} if (entry := view.file(name)) else view.files_under(name and f"{name}/")
            for each, entry in sorted(found.items()):
                if view.shows(entry, largest):
                    yield each, snapshots.content(entry)

    def _view(self, snapshots: SnapshotStore) -> View:
        return View(snapshots, edits_since(snapshots, self.before_turn) if self.before_turn else [])


def head(snapshots: SnapshotStore, entry: Entry | None) -> bytes:
    """The start of a file, however large it is."""
    if entry is None or not (entry.kept and entry.digest.startswith(MANIFEST)):
        return snapshots.content(entry)[:HEAD_BYTES]
    chunks = dict(snapshots.contents.chunks_of(entry.digest)[1])
    return snapshots.contents.get(chunks[0])[:HEAD_BYTES] if 0 in chunks else bytes(HEAD_BYTES)


def as_text(content: bytes) -> str | None:
    """None for a binary file. A stray NUL does not make one, or it would hide a source file from review."""
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8"
    start = content[:HEAD_BYTES].decode(encoding, "replace")
    if "\0" in start and start.count("\0") + start.count("\ufffd") > len(start) // 20:
        return None
    return content.decode(encoding, "backslashreplace")


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path}").lstrip("/")
