"""Moves a `ledger.sqlite`, in which earlier releases kept a session's snapshots, into the shared store."""

import fcntl
import json
import os
import sqlite3
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from app.disk import sync
from app.workspace.snapshots.contents import Contents, collector_lock, open_contents
from app.workspace.snapshots.entries import Edit, Entry, same
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.globs import DISPOSABLE_FOLDERS, is_dropping
from app.workspace.snapshots.listings import sealed
from app.workspace.snapshots.record import open_record
from app.workspace.snapshots.state import Program, Row, Snapshot, State, Suspect
from app.workspace.snapshots.touched import Moment

OLD_NAME = "ledger.sqlite"
_FOLDER = Entry(stat.S_IFDIR)  # a ledger has no folder's permissions


def migrate(home: Path, path: Path) -> None:
    """Make the record at `path`, if a ledger lies beside it. The ledger goes only once all is on disk."""
    old, draft = path.with_name(OLD_NAME), path.with_name("migrating.sqlite")
    if not old.exists():
        return
    with path.with_name("migration.lock").open("a+b") as turnstile, collector_lock(home):
        fcntl.flock(turnstile, fcntl.LOCK_EX)
        if old.exists() and not path.exists():
            _delete(draft)
            with closing(sqlite3.connect(old, timeout=120)) as ledger, open_contents(home) as contents:
                if ledger.execute("PRAGMA user_version").fetchall() != [(0,)]:
                    _Ledger(ledger, contents).write(draft)
                    draft.rename(path)
                    sync(path.parent)
        _delete(draft)
        _delete(old)


def _delete(database: Path) -> None:
    for file in (database, Path(f"{database}-journal")):
        file.unlink(missing_ok=True)


class _Ledger:
    def __init__(self, database: sqlite3.Connection, contents: Contents) -> None:
        self._database, self._contents = database, contents
        self._digests = {
            digest: contents.put_bytes(zlib.decompress(zipped))
            for digest, zipped in database.execute("SELECT digest, zipped FROM contents")
        }

    def write(self, path: Path) -> None:
        old = json.loads(self._database.execute("SELECT json FROM state").fetchall()[0][0])
        secrets = [self._digests[digest] for (digest,) in self._database.execute("SELECT * FROM secrets")]
        with open_record(path) as record:
            record.state = self._state(old, path.parent)
            self._contents.flush()
            record.write(self._rows(), secrets)

    def _state(self, old: dict[str, Any], session: Path) -> State:
        if not old.get("scanned"):
            return State(old.get("turn", 0), old.get("run", 0))
        snapshot = Snapshot(
            self._top(), Moment(*old["scanned"]), "", old["outer_rules"], old["repositories"], old["linked"]
        )
        state = State(old["turn"], old["run"], snapshot=snapshot, due="whole", protect=old["protect"])
        state.changed_by_checks = old["changed_by_checks"]
        for path, pair in old["suspects"].items():
            state.suspects[path] = Suspect(*(self._entry(path, fields) for fields in pair))
        if old["phase"] == "open":
            started = Moment(*old["scanned"]).wall_ns
            state.program = Program("migrated", "run", started, _end_of_run(session) - started, {})
        return state

    def _top(self) -> Entry:
        tops: dict[str, Entry] = {}
        for name, text in self._database.execute("SELECT * FROM listings ORDER BY length(folder) DESC"):
            folder, listing = os.fsdecode(name), {}
            for child, fields in json.loads(text).items():
                entry = self._entry(folder + child, fields) or _FOLDER
                below = tops.get(f"{folder}{child}/", _FOLDER) if entry.is_plain_folder else _FOLDER
                listing[child] = entry._replace(listing=below.listing, fingerprint=below.fingerprint)
            tops[folder] = sealed(self._contents, _FOLDER, listing)
        return tops.get("", _FOLDER)

    def _rows(self) -> Iterator[Row]:
        for turn, run, name, *sides in self._database.execute("SELECT * FROM edits ORDER BY rowid"):
            path = os.fsdecode(name)
            before, after, settled = (self._entry(path, json.loads(side)) for side in sides)
            if before is None:  # a rollback used to remove each folder that it left empty
                for folder in lineage(path)[:-1]:
                    yield Row(turn, run, "run", Edit(folder, None, _FOLDER))
            yield Row(turn, run, "run", Edit(path, before, after))
            if not same(after, settled):
                yield Row(turn, run, "check", Edit(path, after, settled))

    def _entry(self, path: str, fields: Any) -> Entry | None:
        if not fields:
            return None
        entry = Entry(*fields[:7])
        if entry.kept:
            return entry._replace(digest=self._digests[entry.digest])
        named = not (DISPOSABLE_FOLDERS | {"target"}).isdisjoint(path.split("/")[:-1])
        return (
            entry._replace(unkept="disposable") if entry.ignored and (named or is_dropping(path)) else entry
        )


def _end_of_run(session: Path) -> int:
    """A program's bell was deleted as it ended. One that is left means a crash, at a time unknown."""
    bells = session / "bells"
    return bells.stat().st_mtime_ns if bells.is_dir() and not os.listdir(bells) else time.time_ns()
