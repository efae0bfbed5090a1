"""The content of every session's snapshots, held once, under its digest, in one SQLite file.

A large file is a manifest of chunks. So it is read and written as a stream, its holes take no room, and a
small change to it adds only the chunks that differ.
"""

import errno
import fcntl
import hashlib
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from app.core.failures import Fault

CHUNK = 2**18
MANIFEST = "m"  # starts a manifest's digest, so that no file can pass for the one that it describes

_SCHEMA = """
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS objects (digest TEXT PRIMARY KEY, zipped INT, data BLOB);
CREATE TABLE IF NOT EXISTS folders (path BLOB PRIMARY KEY, snapshot TEXT);
PRAGMA user_version = 1;
COMMIT;
"""
_BATCH_BYTES = 8 * 2**20
_ASKED_AT_ONCE = 500
_SAMPLE = 2**13
_HOLE = bytes(CHUNK)
_BLOCK = bytes(4096)

# SQLite's own wait is a poll, which is slow and unfair among a worker's many threads.
_writing = threading.Lock()

Put = Callable[[bytes, str], str]


def digest_of(data: bytes, kind: str = "") -> str:
    return kind + hashlib.sha256(data).hexdigest()


def put_file(read: Callable[[int], bytes], offsets: Iterator[int], size: int, put: Put) -> str:
    """A file's digest. `read` gives the chunk at an offset, and `offsets` those that may hold data."""
    if size <= CHUNK:
        return put(read(0), "")
    chunks = ((offset, read(offset)) for offset in offsets)
    manifest = [(offset, put(chunk, "")) for offset, chunk in chunks if not _HOLE.startswith(chunk)]
    return put(json.dumps([size, manifest]).encode(), MANIFEST)


def offsets_with_data(descriptor: int, size: int) -> Iterator[int]:
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(descriptor, offset, os.SEEK_DATA) // CHUNK * CHUNK
        except OSError as error:
            if error.errno == errno.ENXIO:  # only a hole is left
                return
            raise
        yield offset
        offset += CHUNK


class Contents:
    """What is put can be read at once, and is on disk after `flush`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_bytes = 0

    def put(self, data: bytes, kind: str = "") -> str:
        digest = digest_of(data, kind)
        self._unsaved[digest] = data
        self._unsaved_bytes += len(data)
        if self._unsaved_bytes > _BATCH_BYTES:
            self.flush()
        return digest

    def put_bytes(self, content: bytes) -> str:
        """The digest that a file with this content has."""
        offsets = iter(range(0, len(content), CHUNK))
        return put_file(lambda offset: content[offset : offset + CHUNK], offsets, len(content), self.put)

    def get(self, digest: str) -> bytes:
        if digest in self._unsaved:
            return self._unsaved[digest]
        rows = self.database.execute("SELECT zipped, data FROM objects WHERE digest = ?", [digest]).fetchall()
        try:
            data = bytes(zlib.decompress(rows[0][1]) if rows[0][0] else rows[0][1])
            if digest.endswith(digest_of(data)):
                return data
        except IndexError, zlib.error:
            pass
        raise Fault(f"The snapshot store has lost or damaged the content {digest[:12]}.")

    def chunks_of(self, digest: str) -> tuple[int, list[tuple[int, str]]]:
        """A manifest's file size, and the offset and digest of each chunk."""
        size, chunks = json.loads(self.get(digest))
        return size, chunks

    def read(self, digest: str) -> bytes:
        if not digest.startswith(MANIFEST):
            return self.get(digest)
        size, chunks = self.chunks_of(digest)
        content = bytearray(size)
        for offset, name in chunks:
            chunk = self.get(name)
            content[offset : offset + len(chunk)] = chunk
        return bytes(content)

    def write_to(self, file: IO[bytes], digest: str) -> None:
        """Fill an empty file, leaving holes where the content is all zeros."""
        if not digest.startswith(MANIFEST):
            file.write(self.get(digest))
            return
        size, chunks = self.chunks_of(digest)
        for offset, name in chunks:
            chunk = self.get(name)
            step = len(_BLOCK) if _BLOCK in chunk else CHUNK
            for start in range(0, len(chunk), step):
                if (piece := chunk[start : start + step]) != _BLOCK:
                    file.seek(offset + start)
                    file.write(piece)
        file.truncate(size)

    def flush(self) -> None:
        digests = list(self._unsaved)
        for start in range(0, len(digests), _ASKED_AT_ONCE):
            some = digests[start : start + _ASKED_AT_ONCE]
            query = f"SELECT digest FROM objects WHERE digest IN ({','.join('?' * len(some))})"
            for (held,) in self.database.execute(query, some).fetchall():
                del self._unsaved[held]
        if rows := [(digest, *_packed(data)) for digest, data in self._unsaved.items()]:
            with self.writing():
                self.database.executemany("INSERT OR IGNORE INTO objects VALUES (?, ?, ?)", rows)
        self._unsaved, self._unsaved_bytes = {}, 0

    def latest(self, folder: Path) -> str | None:
        """The snapshot with which the folder's latest session began."""
        rows = self.database.execute("SELECT snapshot FROM folders WHERE path = ?", [bytes(folder)])
        return next((text for (text,) in rows.fetchall()), None)

    def share(self, folder: Path, snapshot: str) -> None:
        self.flush()
        with self.writing():
            self.database.execute("INSERT OR REPLACE INTO folders VALUES (?, ?)", [bytes(folder), snapshot])

    @contextmanager
    def writing(self) -> Iterator[None]:
        with _writing, transaction(self.database):
            yield


def store_folder(home: Path) -> Path:
    return home / "snapshots"


@contextmanager
def open_contents(home: Path) -> Iterator[Contents]:
    store_folder(home).mkdir(mode=0o700, exist_ok=True)
    with connect(store_folder(home) / "contents.sqlite", _SCHEMA) as database:
        yield Contents(database)


@contextmanager
def collector_lock(home: Path, mode: int = fcntl.LOCK_SH) -> Iterator[None]:
    """Shared while a session relies on content that its saved record may not name yet."""
    store_folder(home).mkdir(mode=0o700, exist_ok=True)
    with (store_folder(home) / "collector.lock").open("a+b") as file:
        fcntl.flock(file, mode)
        yield


@contextmanager
def connect(path: Path | str, schema: str) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=120, isolation_level=None, uri=True)) as database:
        if database.execute("PRAGMA user_version").fetchall() == [(0,)]:
            database.executescript(schema)
        # Not WAL, which cannot be shared between machines.
        database.executescript(
            "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
        )
        yield database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise Fault(f"Cannot keep the workspace's snapshots: {error}") from error


def _packed(data: bytes) -> tuple[bool, bytes]:
    """Compressing what is compressed already would take most of a snapshot's time."""
    if len(data) > 4 * _SAMPLE:
        sample = data[len(data) // 2 :][:_SAMPLE]
        if len(zlib.compress(sample, 1)) > 0.95 * _SAMPLE:
            return False, data
    return True, zlib.compress(data, 1)
