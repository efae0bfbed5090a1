"""A session's view of its snapshots: its own record, over the content that all sessions share."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from app.workspace.snapshots.contents import Contents, collector_lock, open_contents, store_errors
from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.migration import migrate
from app.workspace.snapshots.record import LAST, Record, open_record
from app.workspace.snapshots.state import Author, Row


class SnapshotStore:
    def __init__(self, record: Record, home: Path, session: Path, opened: ExitStack) -> None:
        self.record, self.state = record, record.state
        self.session = session  # the session's own folder
        self._home, self._opened = home, opened

    @cached_property
    def contents(self) -> Contents:
        return self._opened.enter_context(open_contents(self._home))

    @property
    def root(self) -> Path:
        return Path(self.state.folder)

    def rows(self, first_turn: int = 0, last_turn: int = LAST) -> list[Row]:
        """What the session's runs, checks and rollbacks did to files, in order."""
        rows = self.record.all_rows(first_turn, last_turn)
        return [row for row in rows if not row.edit.is_folder and row.author != "planned"]

    def content(self, entry: Entry | None) -> bytes:
        """A side's content, or a link's target, in memory. Empty unless the side is `kept`."""
        return self.contents.read(entry.digest) if entry and entry.kept else b""

    def copy(self, entry: Entry, target: Path) -> None:
        """Make a `restorable` side's file, link or pipe at a free path, with its mode. Streams any size."""
        if stat.S_ISLNK(entry.mode):
            target.symlink_to(os.fsdecode(self.content(entry)))
            return
        if stat.S_ISFIFO(entry.mode):
            os.mkfifo(target, 0o600)
        else:
            with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                self.contents.write_to(file, entry.digest)
        target.chmod(stat.S_IMODE(entry.mode))

    def copies_secret(self, edit: Edit) -> bool:
        """Whether it adds or deletes a file with the content of an ignored one of this session's folder."""
        first, *second = edit.sides
        return not second and self.record.is_secret(first.digest)

    def save(self, author: Author = "run", edits: Iterable[Edit] = ()) -> None:
        """Store the state, with new edits of its run. The content that they name is on disk first."""
        state = self.state
        if "contents" in vars(self):
            self.contents.flush()
        rows = (Row(state.turn, state.run, author, edit) for edit in edits)
        self.record.write(rows, state.snapshot.secrets.values())


@contextmanager
def open_store(path: Path, create: bool = False) -> Iterator[SnapshotStore]:
    """`path` is `Layout.snapshots`. Entries are good while it is open, and those of rows for ever.

    Without `create`, a session that has no snapshots gets an empty record that is thrown away.
    """
    home = path.parents[2]
    with store_errors(), ExitStack() as opened:
        migrate(home, path)
        lasting = create or path.exists()
        if lasting:
            opened.enter_context(collector_lock(home))
        record = opened.enter_context(open_record(path if lasting else ":memory:"))
        yield SnapshotStore(record, home, path.parent, opened)
