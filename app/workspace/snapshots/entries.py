"""What a snapshot knows about one path, and how a path changed."""

import hashlib
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from app.core.text import clean

MAX_KEPT = 16 * 2**20
MAX_KEPT_IGNORED = 2**20
_MOST_NAMED = 10


class Entry(NamedTuple):
    mode: int
    size: int = 0
    digest: str = ""  # of the content, or the stamp if that was not read; empty for a plain folder
    stamp: str = ""  # while it stays the same, so does the content
    kept: bool = False  # the snapshots has the content
    ignored: bool = False
    within: str = ""  # the outermost ignored folder around it
    spare: bool = False  # kept only for a rollback

    @property
    def is_plain_folder(self) -> bool:
        return not self.digest


class Edit(NamedTuple):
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
    def bulk_folder(self) -> str:
        """The ignored folder that stands for this path, if the path is not followed by itself."""
        followed = all(side.kept and not side.spare for side in self.sides)
        return "" if followed else max(side.within for side in self.sides)

    @property
    def reversible(self) -> bool:
        return self.sides[0].kept


def same(one: Entry | None, other: Entry | None) -> bool:
    return (one and (one.mode, one.digest)) == (other and (other.mode, other.digest))


def net(edits: Iterable[Edit]) -> list[Edit]:
    """What a series of edits comes to, by path."""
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


def unread(status: os.stat_result) -> Entry:
    return Entry(status.st_mode, status.st_size, stamp_of(status), stamp_of(status))


def read_file(path: str, status: os.stat_result, keep: Callable[[str, bytes], None] | None = None) -> Entry:
    """The entry of anything but a folder. `keep` is handed the digest and content, if not too large."""
    stamp = "" if _too_fresh(status) else stamp_of(status)
    try:
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(status.st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if status.st_size > MAX_KEPT:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
                    return Entry(status.st_mode, status.st_size, digest, stamp)
                content = file.read(status.st_size + 1)
        else:
            return Entry(status.st_mode, digest="special", stamp=stamp)
    except OSError:
        return unread(status)
    digest = hashlib.sha256(content).hexdigest()
    if keep:
        keep(digest, content)
    return Entry(status.st_mode, len(content), digest, stamp, kept=keep is not None)


def read_folder(path: str, status: os.stat_result) -> Entry:
    """A repository's inside is not followed, and a closed folder's cannot be: each counts as one file."""
    if not os.access(path, os.R_OK | os.X_OK):
        return Entry(status.st_mode, digest="closed")
    if path.endswith("/.git") and os.listdir(path):
        return Entry(stat.S_IFDIR, digest="repository")
    return Entry(stat.S_IFDIR, stamp=str(status.st_ino))


def read_now(root: Path, path: str, known: Entry | None) -> Entry | None:
    """What is at a path at this moment. Nothing is, behind a symbolic link."""
    full = f"{root}/{path}"
    try:
        status = os.lstat(full)
        if os.path.realpath(os.path.dirname(full)) != os.path.dirname(f"{root.resolve()}/{path}"):
            return None
        if known and known.stamp == stamp_of(status):
            return known
        entry = read_folder(full, status) if stat.S_ISDIR(status.st_mode) else read_file(full, status)
    except OSError:
        return None
    return None if entry.is_plain_folder else entry


def _too_fresh(status: os.stat_result) -> bool:
    """File times move in ticks, so a second write in the same tick would leave the stamp as it is."""
    tick_ns = 20 * 10**6 if status.st_ctime_ns % 10**9 else 2 * 10**9
    return time.time_ns() - status.st_ctime_ns < tick_ns
