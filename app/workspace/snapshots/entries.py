"""What a snapshot knows about one path, and how a path changed."""

import os
import stat
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from app.core.text import clean
from app.workspace.snapshots.contents import CHUNK, Put, offsets_with_data, put_file

_MOST_NAMED = 10
_ATTEMPTS = 3

# Why content is not kept. "disposable" is for installed packages, caches and build output; "locked" for
# what the session itself made unreadable; "below" for a folder that holds something which is not kept.
Unkept = Literal["", "disposable", "large", "unreadable", "locked", "changing", "below"]


class Entry(NamedTuple):
    mode: int
    size: int = 0  # of a plain folder: that of the ignored files in it which are not disposable
    digest: str = ""  # of the content, or the stamp if that was not read; empty for a plain folder
    stamp: str = ""  # while it stays the same, so does the content
    kept: bool = False  # the store has the content
    ignored: bool = False
    within: str = ""  # the outermost ignored folder around it
    litter: bool = False  # a check made it, and only checks have written it
    unkept: Unkept = ""
    listing: str = ""  # of a plain folder: the digest of its listing
    fingerprint: str = ""  # of a plain folder: see `listings.sealed`

    @property
    def is_plain_folder(self) -> bool:
        return not self.digest

    @property
    def restorable(self) -> bool:
        return self.kept or self.is_plain_folder or stat.S_ISFIFO(self.mode)


class Edit(NamedTuple):
    """A plain folder's path ends in a slash."""

    path: str
    before: Entry | None
    after: Entry | None

    @property
    def sides(self) -> list[Entry]:
        return [side for side in (self.before, self.after) if side]

    @property
    def ignored(self) -> bool:
        return any(side.ignored for side in self.sides)

    @property
    def kept(self) -> bool:
        return all(side.kept for side in self.sides)

    @property
    def size(self) -> int:
        return sum(side.size for side in self.sides)

    @property
    def is_folder(self) -> bool:
        return self.path.endswith("/")

    @property
    def within(self) -> str:
        return max(side.within for side in self.sides)

    @property
    def disposable(self) -> bool:
        return any(side.unkept == "disposable" for side in self.sides)

    @property
    def bulk_folder(self) -> str:
        """The ignored folder that stands for this path, if the path is not followed by itself."""
        return self.within if self.disposable else ""


def entry_from(fields: Any) -> Entry | None:
    return Entry(*fields) if fields else None


def same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.mode == other.mode and (one.digest == other.digest or one.stamp == other.stamp != "")


def net(edits: Iterable[Edit]) -> list[Edit]:
    """Each path's first and last side in a series of edits, if they differ."""
    merged: dict[str, Edit] = {}
    for edit in edits:
        merged[edit.path] = edit._replace(before=merged.get(edit.path, edit).before)
    return [edit for _, edit in sorted(merged.items()) if not same(edit.before, edit.after)]


def shown(path: str) -> str:
    """A name on one line, so that it cannot pass for anything else in a report."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in clean(path[-300:]))


def some_of(paths: Collection[str]) -> str:
    """The names of the shallowest, which have the widest effect."""
    ordered = sorted(paths, key=lambda path: (path.count("/"), path))
    return ", ".join(map(shown, ordered[:_MOST_NAMED])) + (" and more" if len(paths) > _MOST_NAMED else "")


def stamp_of(status: os.stat_result) -> str:
    """Unlike the modification time, the change time cannot be set by a program."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def unread(status: os.stat_result, why: Unkept) -> Entry:
    stamp = stamp_of(status)
    return Entry(status.st_mode, status.st_size, stamp, stamp, unkept=why)


def read_file(path: str, status: os.stat_result, put: Put) -> Entry:
    """The entry of anything but a folder. `put` is handed the content, piece by piece."""
    try:
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(os.fsencode(path))
            return Entry(status.st_mode, len(target), put(target, ""), trusted_stamp(status), kept=True)
        if not stat.S_ISREG(status.st_mode):
            return Entry(status.st_mode, digest="special")
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            return _read_whole(descriptor, status, put)
        finally:
            os.close(descriptor)
    except FileNotFoundError:
        raise
    except OSError:
        return unread(status, "unreadable")


def _read_whole(descriptor: int, status: os.stat_result, put: Put) -> Entry:
    """Half of one version and half of another is no version, so a file that changed is read again."""
    for _ in range(_ATTEMPTS):
        stamp, size = trusted_stamp(status), status.st_size
        wanted = min(CHUNK, size + 1)
        digest = put_file(
            lambda offset: os.pread(descriptor, wanted, offset),  # noqa: B023
            offsets_with_data(descriptor, size),
            size,
            put,
        )
        before, status = status, os.fstat(descriptor)
        if (before.st_ino, size, before.st_ctime_ns) == (status.st_ino, status.st_size, status.st_ctime_ns):
            return Entry(status.st_mode, size, digest, stamp, kept=True)
    return unread(status, "changing")


def read_folder(path: str, status: os.stat_result) -> Entry:
    """A repository's inside is not followed, and a closed folder's cannot be: each counts as one file."""
    if not os.access(path, os.R_OK | os.X_OK):
        return Entry(status.st_mode, digest="closed", unkept="unreadable")
    if path.endswith("/.git") and os.listdir(path):
        return Entry(stat.S_IFDIR, digest="repository")
    return Entry(status.st_mode, stamp=str(status.st_ino))


def status_at(root: Path, path: str) -> os.stat_result | None:
    """Nothing is behind a symbolic link."""
    path = path.rstrip("/")
    try:
        status = os.lstat(f"{root}/{path}")
        real = os.path.realpath(os.path.dirname(f"{root}/{path}"))
    except OSError:
        return None
    return status if real == os.path.dirname(f"{root.resolve()}/{path}") else None


def read_now(root: Path, path: str, known: Entry | None, put: Put) -> Entry | None:
    """The file at a path at this moment, or the plain folder if the path ends in a slash."""
    full, status = f"{root}/{path.rstrip('/')}", status_at(root, path)
    if status is None:
        return None
    if known and known.stamp == stamp_of(status):
        return known
    try:
        if stat.S_ISDIR(status.st_mode):
            entry = read_folder(full, status)
        elif path.endswith("/"):
            return None
        else:
            entry = read_file(full, status, put)
    except OSError:
        return None
    return entry if entry.is_plain_folder == path.endswith("/") else None


def trusted_stamp(status: os.stat_result) -> str:
    """File times move in ticks, so a second write in the same tick would leave the stamp as it is."""
    tick_ns = 20 * 10**6 if status.st_ctime_ns % 10**9 else 2 * 10**9
    return "" if 0 <= time.time_ns() - status.st_ctime_ns + tick_ns < 2 * tick_ns else stamp_of(status)
