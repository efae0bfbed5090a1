"""Takes a snapshot: compares the folder with the snapshots's listings, and keeps what is new.

Git is not asked what changed, so attributes, filters, nested repositories and its index have no say.
"""

import os
import stat
from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

from app.core.failures import Fault, Stopped
from app.workspace.git.command import git_paths
from app.workspace.git.repository import find_repository
from app.workspace.snapshots.entries import (
    MAX_KEPT,
    MAX_KEPT_IGNORED,
    Edit,
    Entry,
    read_file,
    read_folder,
    same,
    stamp_of,
    unread,
)
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS, Globs, is_dropping
from app.workspace.snapshots.ignoring import IgnoreRules
from app.workspace.snapshots.store import Listing, SnapshotStore
from app.workspace.snapshots.touched import Moment, touched_folders

# Small files in ignored folders are kept for a rollback, as far as a snapshot stays quick.
_SPARE_ROOM = 32 * 2**20
_SPARE_ROOM_PER_FOLDER = 8 * 2**20
_LEAST_ROOM_PER_FILE = 16 * 2**10
_NOT_SPARED = DEPENDENCY_FOLDERS | {".cache", ".gradle", ".next", "target"}


class _Visit(NamedTuple):
    folder: str  # ends in a slash; the top is ""
    within: str = ""
    whole: bool = False  # visit all below it, touched or not
    gone: bool = False


class Scan:
    """What a run wrote is judged by the ignore rules from before it. `afresh` judges every path anew."""

    def __init__(
        self, root: Path, snapshots: SnapshotStore, protected: Globs, by_run: bool, afresh: bool = False
    ) -> None:
        self._root = root
        self._snapshots = snapshots
        self._protected = protected
        self._by_run = by_run
        self._afresh = afresh
        self._rules = IgnoreRules(root, snapshots.state.outer_rules, self._rules_before if by_run else None)
        self.started = Moment.now()
        self.listings: dict[str, Listing] = {}
        self.spared = Counter(snapshots.state.spared)
        self._spare_room = _SPARE_ROOM - self.spared.total()
        self.edits: list[Edit] = []
        self.links: list[str] = []  # those that are new, changed or judged anew

    def take(self, stop: Event) -> Scan:
        if not os.access(self._root, os.R_OK | os.X_OK):
            raise Fault(f"The workspace {self._root} is gone or cannot be read.")
        touched = self._touched()
        waiting = [_Visit("", whole=touched is None)]
        while waiting:
            below = self._visit(waiting.pop(), stop)
            waiting += [each for each in below if each.whole or each.folder in (touched or ())]
        return self

    def _touched(self) -> set[str] | None:
        since = self._snapshots.state.scanned
        if since is None or self._afresh:
            return None
        subfolders = [name for name, entry in self._snapshots.listing("").items() if entry.is_plain_folder]
        return touched_folders(self._root, subfolders, since)

    def _visit(self, visit: _Visit, stop: Event) -> list[_Visit]:
        old = self._snapshots.listing(visit.folder)
        new = {} if visit.gone else self._list(visit, old, stop)
        if new != old:
            self.listings[visit.folder] = new
        below = []
        for name in old.keys() | new.keys():
            path, before, after = visit.folder + name, old.get(name), new.get(name)
            if after and after.is_plain_folder:
                replaced = before is None or before.stamp != after.stamp
                within = visit.within or (f"{path}/" if after.ignored else "")
                below.append(_Visit(f"{path}/", within, visit.whole or replaced))
            elif before and before.is_plain_folder:
                below.append(_Visit(f"{path}/", whole=True, gone=True))
            if before and before.spare and not after:
                self._take_room(before.within, -_room_for(before.size))
            if before is not after and not same(_as_file(before), _as_file(after)):
                self.edits.append(Edit(path, _as_file(before), _as_file(after)))
        return below

    def _list(self, visit: _Visit, old: Listing, stop: Event) -> Listing:
        listing = {}
        try:
            names = os.listdir(f"{self._root}/{visit.folder}")
        except FileNotFoundError, NotADirectoryError:
            return {}
        for name in names:
            if stop.is_set():
                raise Stopped
            try:
                listing[name] = self._read(visit.folder + name, visit.within, old.get(name))
            except FileNotFoundError, NotADirectoryError:
                continue
            except OSError:  # such as a path that is too long
                listing[name] = Entry(0, digest="unreadable")
        return listing

    def _read(self, path: str, within: str, known: Entry | None) -> Entry:
        full = f"{self._root}/{path}"
        status = os.lstat(full)
        is_folder = stat.S_ISDIR(status.st_mode)
        if known and not self._afresh and stat.S_ISDIR(known.mode) == is_folder:
            if known.stamp == stamp_of(status):
                return known
            # A folder follows a rule's removal, so that its new files are seen. Its old ones stay ignored.
            ignored = known.ignored and (not is_folder or self._ignored(path, is_folder, within))
        else:
            ignored = self._ignored(path, is_folder, within)
        if stat.S_ISLNK(status.st_mode):
            self.links.append(path)
        if is_folder:
            entry = read_folder(full, status)
        else:
            entry = self._read_file(path, status, ignored, within, known)
        return entry._replace(ignored=True, within=within) if ignored else entry

    def _read_file(
        self, path: str, status: os.stat_result, ignored: bool, within: str, known: Entry | None
    ) -> Entry:
        if ignored and is_dropping(path):
            return unread(status)
        limit = MAX_KEPT if not ignored else -1 if within else MAX_KEPT_IGNORED
        if status.st_size <= limit or self._protected.match(path):
            secret = ignored and not self._by_run
            keep = (
                self._snapshots.keep_secret if secret else partial(self._snapshots.keep, public=not ignored)
            )
            return read_file(f"{self._root}/{path}", status, keep)
        if status.st_size <= MAX_KEPT_IGNORED and (
            (known and known.kept) or self._spare(path, status, within)
        ):
            return read_file(f"{self._root}/{path}", status, self._snapshots.keep)._replace(spare=True)
        return unread(status)

    def _spare(self, path: str, status: os.stat_result, within: str) -> bool:
        """Take room for a file in an ignored folder, if there is any."""
        needed = _room_for(status.st_size)
        room = min(self._spare_room, _SPARE_ROOM_PER_FOLDER - self.spared[within])
        if needed > room or not _NOT_SPARED.isdisjoint(path.split("/")):
            return False
        self._take_room(within, needed)
        return True

    def _take_room(self, within: str, size: int) -> None:
        size = max(size, -self.spared[within])  # a file may have grown since it took its room
        self.spared[within] += size
        self._spare_room -= size

    def _ignored(self, path: str, is_folder: bool, within: str) -> bool:
        if is_folder:
            return bool(within) or self._rules.ignore(f"{path}/")
        if self._afresh and path in self._tracked:  # spares most files the rules
            return False
        if is_dropping(path):
            return True
        return (bool(within) or self._rules.ignore(path)) and path not in self._tracked

    def _rules_before(self, folder: str) -> str:
        return os.fsdecode(self._snapshots.content(self._snapshots.listing(folder).get(".gitignore")))

    @cached_property
    def _tracked(self) -> frozenset[str]:
        """What the user has added to git is never ignored."""
        if self._by_run or not find_repository(self._root):
            return frozenset()
        try:
            return frozenset(git_paths("ls-files", "--recurse-submodules", cwd=self._root))
        except Fault:  # a repository that git refuses is a folder like any other
            return frozenset()


def _room_for(size: int) -> int:
    return max(size, _LEAST_ROOM_PER_FILE)


def _as_file(entry: Entry | None) -> Entry | None:
    return None if entry is None or entry.is_plain_folder else entry
