"""Frees the content that no session needs, and measures the store."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.core.failures import Fault
from app.workspace.snapshots.contents import (
    MANIFEST,
    Contents,
    collector_lock,
    open_contents,
    store_errors,
    store_folder,
)
from app.workspace.snapshots.entries import Entry
from app.workspace.snapshots.listings import parts_of, read_listing
from app.workspace.snapshots.migration import OLD_NAME, migrate
from app.workspace.snapshots.record import FILE_NAME, open_record
from app.workspace.snapshots.state import Snapshot

_PAGES_AT_ONCE = 4096


def store_size(home: Path) -> int:
    """The bytes on disk of every session's snapshots. `home` is the service's folder."""
    records = (file for name in (FILE_NAME, OLD_NAME) for file in home.glob(f"sessions/*/{name}"))
    total = 0
    for file in (*store_folder(home).glob("*"), *records):
        with suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total


def collect(home: Path, patience_s: float = 60) -> int:
    """Free all that no session's record names. Returns the bytes by which the snapshots shrank.

    It is safe beside running sessions, which wait only while it deletes, and a kill at any point harms
    nothing. Raises Fault, having freed nothing, if snapshots are being taken for all of `patience_s`.
    """
    before = store_size(home)
    if not before:
        return 0
    with store_errors(), open_contents(home) as contents:
        for old in home.glob(f"sessions/*/{OLD_NAME}"):
            migrate(home, old.with_name(FILE_NAME))
        needed = _Needed(home, contents)
        with collector_lock(home):  # keeps another collector out
            needed.find()
        with _alone(home, patience_s):
            needed.find()
            needed.delete_the_rest()
        while contents.database.execute("PRAGMA freelist_count").fetchall()[0][0]:
            contents.database.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
    return max(before - store_size(home), 0)


@contextmanager
def _alone(home: Path, patience_s: float) -> Iterator[None]:
    deadline = time.monotonic() + patience_s
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(collector_lock(home, fcntl.LOCK_EX | fcntl.LOCK_NB))
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Fault("Snapshots are being taken, so nothing was freed. Try again later.") from None
                time.sleep(0.01)
        yield


class _Needed:
    """A second `find` reads only what has changed since the first."""

    def __init__(self, home: Path, contents: Contents) -> None:
        self._home, self._contents = home, contents
        self._digests: set[str] = set()
        self._followed: set[str] = set()  # listings; a file with a listing's bytes must not hide one
        self._versions: dict[Path, int] = {}
        self._folders: set[bytes] = set()

    def find(self) -> None:
        for path in self._home.glob(f"sessions/*/{FILE_NAME}"):
            with suppress(FileNotFoundError):  # the session is being deleted
                self._follow_record(path)
        for folder, text in self._contents.database.execute("SELECT * FROM folders").fetchall():
            if folder in self._folders:
                self._follow([Snapshot.load(json.loads(text)).top])

    def delete_the_rest(self) -> None:
        database = self._contents.database
        with self._contents.writing():
            folders = database.execute("SELECT path FROM folders").fetchall()
            database.executemany(
                "DELETE FROM folders WHERE path = ?", [it for it in folders if it[0] not in self._folders]
            )
            unneeded = [
                it for it in database.execute("SELECT digest FROM objects") if it[0] not in self._digests
            ]
            database.executemany("DELETE FROM objects WHERE digest = ?", unneeded)

    def _follow_record(self, path: Path) -> None:
        with ExitStack() as opened:
            try:
                record = opened.enter_context(open_record(f"{path.as_uri()}?mode=rw"))
            except sqlite3.OperationalError:
                path.stat()
                raise
            if self._versions.get(path) != record.version:
                self._versions[path] = record.version
                state = record.state
                self._folders.add(os.fsencode(state.folder))
                self._follow([state.snapshot.top])
                self._follow(side for pair in state.suspects.values() for side in pair)
                self._follow(side for row in record.all_rows() for side in row.edit.sides)

    def _follow(self, entries: Iterable[Entry | None]) -> None:
        waiting = list(filter(None, entries))
        while waiting:
            entry = waiting.pop()
            if entry.listing and entry.listing not in self._followed:
                self._followed.add(entry.listing)
                self._digests.update((entry.listing, *parts_of(self._contents, entry)))
                waiting += read_listing(self._contents, entry).values()
            elif entry.kept and entry.digest not in self._digests:
                self._digests.add(entry.digest)
                if entry.digest.startswith(MANIFEST):
                    self._digests.update(name for _, name in self._contents.chunks_of(entry.digest)[1])
