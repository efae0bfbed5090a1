"""A session's own SQLite file: its state, and the edits of its programs. Content is in the shared store.

Slow work happens outside any transaction and is saved only if nobody else saved meanwhile, so a frozen
worker neither holds its successor up nor overwrites what it did.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.workspace.snapshots.contents import connect, transaction
from app.workspace.snapshots.entries import Edit, entry_from
from app.workspace.snapshots.state import Row, State

FILE_NAME = "snapshots.sqlite"

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (version INTEGER, json TEXT);
CREATE TABLE IF NOT EXISTS edits (turn INT, run INT, author TEXT, path BLOB, before TEXT, after TEXT);
CREATE TABLE IF NOT EXISTS secrets (digest TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS edits_by_turn ON edits (turn);
INSERT INTO state SELECT 0, '{}' WHERE NOT EXISTS (SELECT * FROM state);
PRAGMA user_version = 1;
COMMIT;
"""
LAST = 2**62


class Overtaken(Exception):
    """Someone else saved first. Nothing was written."""


class Record:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.version, text = database.execute("SELECT version, json FROM state").fetchall()[0]
        self.state = State.load(text)

    def all_rows(self, first_turn: int = 0, last_turn: int = LAST) -> list[Row]:
        """In order, with the edits of plain folders, and a rollback's planned ones."""
        query = "SELECT * FROM edits WHERE turn BETWEEN ? AND ? ORDER BY turn, rowid"
        found = self._database.execute(query, [first_turn, last_turn]).fetchall()
        return [
            Row(turn, run, author, Edit(os.fsdecode(path), *(entry_from(json.loads(it)) for it in sides)))
            for turn, run, author, path, *sides in found
        ]

    def is_secret(self, digest: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM secrets WHERE digest = ?", [digest]).fetchall())

    def write(self, rows: Iterable[Row], secrets: Iterable[str]) -> None:
        """Store the state, with new rows and secrets. Planned rows last while the state is `restoring`."""
        state, database = self.state, self._database
        values = [
            (turn, run, author, os.fsencode(edit.path), json.dumps(edit.before), json.dumps(edit.after))
            for turn, run, author, edit in rows
        ]
        claim = "UPDATE state SET version = version + 1, json = ? WHERE version = ?"
        with transaction(database):
            if not database.execute(claim, [state.dump(), self.version]).rowcount:
                raise Overtaken
            if not state.restoring:
                database.execute("DELETE FROM edits WHERE turn = ? AND author = 'planned'", [state.turn])
            database.executemany("INSERT INTO edits VALUES (?, ?, ?, ?, ?, ?)", values)
            database.executemany("INSERT OR IGNORE INTO secrets VALUES (?)", [(each,) for each in secrets])
        self.version += 1


@contextmanager
def open_record(path: Path | str) -> Iterator[Record]:
    with connect(path, _SCHEMA) as database:
        yield Record(database)
