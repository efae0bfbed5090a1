"""A session's record of its folder, in one SQLite file: the last snapshot, old content, and the runs' edits.

Slow work happens outside any transaction and is saved only if nobody else saved meanwhile, so a frozen
worker neither holds its successor up nor overwrites what it did.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from app.core.failures import Fault
from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.ignoring import OuterRules
from app.workspace.snapshots.touched import Moment

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (version INTEGER, json TEXT);
CREATE TABLE IF NOT EXISTS listings (folder BLOB PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, public INT, zipped BLOB);
CREATE TABLE IF NOT EXISTS edits (turn INT, run INT, path BLOB, before TEXT, after TEXT, settled TEXT);
CREATE TABLE IF NOT EXISTS secrets (digest TEXT PRIMARY KEY);
CREATE INDEX IF NOT EXISTS edits_by_run ON edits (turn, run);
INSERT INTO state SELECT 0, '{}' WHERE NOT EXISTS (SELECT * FROM state);
PRAGMA user_version = 1;
COMMIT;
"""
_KEEP = """
INSERT INTO contents VALUES (?, ?, ?)
ON CONFLICT (digest) DO UPDATE SET public = 1 WHERE excluded.public > public
"""
_KEEP_SECRET = "INSERT OR IGNORE INTO secrets SELECT digest FROM contents WHERE digest = ? AND NOT public"
_BATCH_BYTES = 8 * 2**20

Listing = dict[str, Entry]


class Overtaken(Exception):
    """Someone else saved first. Nothing was written."""


class Row(NamedTuple):
    id: int
    run: int
    edit: Edit
    settled: Entry | None  # `edit.after`, or what the checks made of it


class Suspect(NamedTuple):
    """A protected path that a run has changed."""

    baseline: Entry | None
    settled: Entry | None  # as the last run or check left it


@dataclass
class State:
    turn: int = 0
    run: int = 0
    # An "ended" run can still be snapshotted afresh. Once checks have run, it is "sealed".
    phase: Literal["open", "ended", "sealed"] = "sealed"
    checking: bool = False
    owner: int = 0  # when the step was made that last began a run or finished a turn
    scanned: Moment | None = None
    outer_rules: OuterRules = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # the user's own `.git` paths
    protect: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)  # what the user's protected links lead to
    suspects: dict[str, Suspect] = field(default_factory=dict)
    changed_by_checks: dict[str, int] = field(default_factory=dict)  # protected paths, and the latest turn
    spared: dict[str, int] = field(default_factory=dict)  # the room that each ignored folder's files take


class SnapshotStore:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unsaved: list[tuple[str, bool, bytes]] = []
        self._unsaved_bytes = 0
        self._unsaved_secrets: list[tuple[str]] = []
        self._version, text = database.execute("SELECT version, json FROM state").fetchall()[0]
        self.state = State(**json.loads(text))
        self.state.scanned = self.state.scanned and Moment(*self.state.scanned)
        self.state.suspects = {
            path: Suspect(*map(_entry, pair)) for path, pair in self.state.suspects.items()
        }

    def listing(self, folder: str) -> Listing:
        rows = self._database.execute("SELECT json FROM listings WHERE folder = ?", [os.fsencode(folder)])
        return {name: Entry(*fields) for (text,) in rows for name, fields in json.loads(text).items()}

    def content(self, entry: Entry | None) -> bytes:
        if entry is None or not entry.kept:
            return b""
        rows = self._database.execute("SELECT zipped FROM contents WHERE digest = ?", [entry.digest])
        return zlib.decompress(rows.fetchall()[0][0])

    def rows(self, first_turn: int = 0, last_turn: int = 2**62) -> list[Row]:
        query = "SELECT rowid, run, path, before, after, settled FROM edits WHERE turn BETWEEN ? AND ?"
        found = []
        for number, run, path, *sides in sorted(self._database.execute(query, [first_turn, last_turn])):
            before, after, settled = (_entry(json.loads(side)) for side in sides)
            found.append(Row(number, run, Edit(os.fsdecode(path), before, after), settled))
        return found

    def keep(self, digest: str, content: bytes, public: bool = False) -> None:
        """`public` content is that of a file which is not ignored."""
        self._unsaved.append((digest, public, zlib.compress(content, 1)))
        self._unsaved_bytes += len(self._unsaved[-1][-1])
        if self._unsaved_bytes > _BATCH_BYTES:
            with self._transaction():
                self._write_contents()

    def keep_secret(self, digest: str, content: bytes) -> None:
        """Keep an ignored file of the user's, and know its content again under any other name.

        What is public already, as `.env.example` is when `.env` is copied from it, becomes no secret.
        """
        self.keep(digest, content)
        if content.strip():
            self._unsaved_secrets.append((digest,))

    def copies_secret(self, edit: Edit) -> bool:
        """Whether it adds or deletes a file with the content of an ignored one."""
        first, *second = edit.sides
        query = "SELECT 1 FROM secrets WHERE digest = ?"
        return not second and bool(self._database.execute(query, [first.digest]).fetchall())

    def save(
        self,
        listings: Mapping[str, Listing] | None = None,
        edits: Iterable[Edit] = (),
        settled: Mapping[int, Entry | None] | None = None,
    ) -> None:
        """Store the state, with changed listings, new edits of its run, and rows that checks rewrote."""
        state = self.state
        folders = [(os.fsencode(folder), json.dumps(each)) for folder, each in (listings or {}).items()]
        rows = [
            (state.turn, state.run, os.fsencode(path), *map(json.dumps, (before, after, after)))
            for path, before, after in edits
        ]
        rewritten = [(json.dumps(entry), number) for number, entry in (settled or {}).items()]
        claim = "UPDATE state SET version = version + 1, json = ? WHERE version = ?"
        with self._transaction():
            if not self._database.execute(claim, [json.dumps(vars(state)), self._version]).rowcount:
                raise Overtaken
            self._write_contents()
            self._database.executemany(_KEEP_SECRET, self._unsaved_secrets)
            self._database.executemany("INSERT OR REPLACE INTO listings VALUES (?, ?)", folders)
            self._database.executemany("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._database.executemany("UPDATE edits SET settled = ? WHERE rowid = ?", rewritten)
        self._version += 1

    def _write_contents(self) -> None:
        self._database.executemany(_KEEP, self._unsaved)
        self._unsaved, self._unsaved_bytes = [], 0

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def open_store(path: Path, create: bool = False) -> Iterator[SnapshotStore]:
    """Without `create`, a session that has no snapshots gets an empty one that is thrown away."""
    try:
        name = path if create or path.exists() else ":memory:"
        with closing(sqlite3.connect(name, timeout=120, isolation_level=None)) as database:
            # Not WAL, which cannot be shared between machines.
            database.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL;")
            if database.execute("PRAGMA user_version").fetchall() == [(0,)]:
                database.executescript(_SCHEMA)
            yield SnapshotStore(database)
    except (sqlite3.Error, OSError) as error:
        raise Fault(f"Cannot keep the workspace's snapshots: {error}") from error


def _entry(fields: Any) -> Entry | None:
    return Entry(*fields) if fields else None
