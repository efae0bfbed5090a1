"""Takes a snapshot: compares the folder with the last one, and keeps what is new.

Git is not asked what changed, so attributes, filters, nested repositories and its index have no say.
"""

import os
import stat
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from app.core.failures import Fault, Stopped
from app.workspace.git.command import git_paths
from app.workspace.git.repository import find_repository
from app.workspace.snapshots.entries import Edit, Entry, read_file, read_folder, same, stamp_of, unread
from app.workspace.snapshots.globs import Globs, is_disposable, is_dropping
from app.workspace.snapshots.ignoring import IgnoreRules
from app.workspace.snapshots.listings import Listing, Tree, read_listing, sealed
from app.workspace.snapshots.store import SnapshotStore
from app.workspace.snapshots.touched import Moment, touched_folders

_PROGRESS_EVERY_S = 1.0

OnProgress = Callable[[int, int], None]  # the bytes read so far, and those to read in all


@dataclass
class _Visit:
    folder: str  # ends in a slash; the top is ""
    name: str
    above: Listing  # the new listing that holds it
    before: Entry | None
    within: str = ""
    whole: bool = False  # visit all below it, touched or not
    gone: bool = False
    old: Listing = field(default_factory=dict)
    new: Listing = field(default_factory=dict)


class _Unread(NamedTuple):
    visit: _Visit
    name: str
    status: os.stat_result


class Scan:
    """Changes nothing but the shared contents. `top` and `started` describe the new snapshot.

    What a program wrote is judged by the ignore rules from before it. `afresh` judges every path anew.
    `restored` holds the entries that a rollback has just put back.
    """

    def __init__(
        self,
        snapshots: SnapshotStore,
        protected: Globs,
        writer: Literal["user", "run", "check"],
        afresh: bool = False,
        restored: Mapping[str, Entry | None] | None = None,
    ) -> None:
        self._snapshots, self._contents, self._root = snapshots, snapshots.contents, snapshots.root
        self._last, self._room = snapshots.state.snapshot, snapshots.state.room
        self._protected, self._writer, self._afresh = protected, writer, afresh
        self._restored = restored or {}
        by_user = writer == "user"
        self._rules = IgnoreRules(self._root, self._last.outer_rules, None if by_user else self._rules_before)
        self._unread: list[_Unread] = []
        self.started = Moment.now()
        self.top = Entry(stat.S_IFDIR)
        self.edits: list[Edit] = []  # of files, and of plain folders
        self.links: list[str] = []  # those that are new, changed or judged anew
        self.private: dict[str, Entry] = {}  # the same of ignored files outside ignored folders
        self.room_freed = False  # a folder is no longer too large, and may hold files that are not kept

    def take(self, stop: Event, on_progress: OnProgress | None = None) -> Scan:
        if not os.access(self._root, os.R_OK | os.X_OK):
            raise Fault(f"The workspace {self._root} is gone or cannot be read.")
        touched, holder = self._touched(), {"": self._last.top or self.top}
        visits = [_Visit("", "", holder, self._last.top, whole=touched is None)]
        for visit in visits:  # the list grows: each folder comes before those in it
            below = self._visit(visit, stop)
            visits += [each for each in below if each.whole or each.folder in (touched or ())]
        self._read_all(self._too_large(visits), stop, on_progress)
        for visit in reversed(visits):
            self._compare(visit)
            if not visit.gone and (visit.new != visit.old or not visit.above[visit.name].listing):
                visit.above[visit.name] = sealed(self._contents, visit.above[visit.name], visit.new)
        self.top = holder[""]
        return self

    def _touched(self) -> set[str] | None:
        if self._last.scanned is None or self._afresh or self._snapshots.state.due:
            return None
        top = read_listing(self._contents, self._last.top)
        subfolders = [name for name, entry in top.items() if entry.is_plain_folder]
        return touched_folders(self._root, subfolders, self._last.scanned)

    def _visit(self, visit: _Visit, stop: Event) -> list[_Visit]:
        visit.old = read_listing(self._contents, visit.before)
        if not visit.gone:
            self._list(visit, stop)
        below = []
        for name in visit.old.keys() | visit.new.keys():
            before, after = _as_folder(visit.old.get(name)), _as_folder(visit.new.get(name))
            if before or after:
                folder = f"{visit.folder}{name}/"
                within = visit.within or (folder if after and after.ignored else "")
                alike = before and after and _kind_of_folder(before) == _kind_of_folder(after)
                below.append(
                    _Visit(folder, name, visit.new, before, within, visit.whole or not alike, not after)
                )
        return below

    def _list(self, visit: _Visit, stop: Event) -> None:
        try:
            names = os.listdir(f"{self._root}/{visit.folder}")
        except FileNotFoundError, NotADirectoryError:
            return
        for name in names:
            if stop.is_set():
                raise Stopped
            try:
                visit.new[name] = self._look_at(visit, name)
            except FileNotFoundError, NotADirectoryError:
                continue
            except OSError:  # such as a path that is too long
                visit.new[name] = Entry(0, digest="unreadable")

    def _look_at(self, visit: _Visit, name: str) -> Entry:
        """A file that has to be read gets an entry without content for now."""
        path, known = visit.folder + name, visit.old.get(name)
        status = os.lstat(f"{self._root}/{path}")
        is_folder = stat.S_ISDIR(status.st_mode)
        if known and stat.S_ISDIR(known.mode) != is_folder:
            known = None
        unchanged = known if known and known.stamp == stamp_of(status) else None
        if unchanged and not self._afresh and self._is_final(unchanged):
            return unchanged
        if known and not self._afresh:
            # A folder follows a rule's removal, so that its new files are seen. Its old ones stay ignored.
            ignored = known.ignored and (not is_folder or self._ignored(path, is_folder, visit.within))
        else:
            ignored = self._ignored(path, is_folder, visit.within)
        disposable = ignored and (visit.above[visit.name].unkept == "disposable" or is_dropping(path))
        if stat.S_ISLNK(status.st_mode):
            self.links.append(path)
        if is_folder:
            entry = self._folder(
                path, status, known, disposable or (ignored and is_disposable(self._root, path))
            )
        elif disposable and (is_dropping(path) or not self._protected.match(path)):
            entry = unread(status, "disposable")
        elif unchanged and (unchanged.kept or unchanged.unkept == "locked"):
            entry = unchanged
        else:
            entry = unread(status, "large")
            self._unread.append(_Unread(visit, name, status))
        within = visit.within if ignored else ""
        return entry._replace(ignored=ignored, within=within) if ignored or entry.ignored else entry

    def _is_final(self, entry: Entry) -> bool:
        """Between programs, what could not be kept is tried again."""
        return entry.kept or self._writer != "user" or entry.unkept in ("disposable", "locked")

    def _folder(self, path: str, status: os.stat_result, known: Entry | None, disposable: bool) -> Entry:
        entry = read_folder(f"{self._root}/{path}", status)
        if entry.unkept and known and same(known, entry):
            entry = known
        elif entry.unkept and self._writer != "user":
            entry = entry._replace(unkept="locked")
        if entry.is_plain_folder and known and known.is_plain_folder:
            unkept = "" if known.unkept == "disposable" else known.unkept
            entry = known._replace(mode=entry.mode, stamp=entry.stamp, unkept=unkept)
        return entry._replace(unkept="disposable") if disposable else entry

    def _too_large(self, visits: list[_Visit]) -> set[str]:
        """Adds up the folders' sizes, and marks the outermost ignored ones that are above the room."""
        found = set()
        for visit in reversed(visits):
            entry = visit.above.get(visit.name)
            if visit.gone or entry is None or entry.unkept == "disposable":
                continue
            counted = (each for each in visit.new.values() if each.ignored and each.unkept != "disposable")
            entry = entry._replace(size=sum(each.size for each in counted) if visit.within else 0)
            if visit.folder == visit.within and entry.size > self._room:
                found.add(visit.folder)
                entry = entry._replace(unkept="large")
            elif entry.unkept == "large":
                self.room_freed = True
                entry = entry._replace(unkept="", listing="")
            visit.above[visit.name] = entry
        return found

    def _read_all(self, too_large: set[str], stop: Event, on_progress: OnProgress | None) -> None:
        wanted = [
            (visit, name, status)
            for visit, name, status in self._unread
            if visit.new[name].within not in too_large
            and (status.st_size <= self._room or visit.folder + name in self.tracked)
        ]
        total, done = sum(status.st_size for _, _, status in wanted), 0
        due = time.monotonic() + _PROGRESS_EVERY_S

        def put(data: bytes, kind: str) -> str:
            nonlocal done, due
            if stop.is_set():
                raise Stopped
            done += len(data)
            if on_progress and time.monotonic() >= due:
                on_progress(min(done, total), total)
                due = time.monotonic() + _PROGRESS_EVERY_S
            return self._contents.put(data, kind)

        for visit, name, status in wanted:
            judged = visit.new[name]
            try:
                entry = read_file(f"{self._root}/{visit.folder}{name}", status, put)
            except FileNotFoundError:
                del visit.new[name]
                continue
            if entry.unkept == "unreadable" and self._writer != "user":
                entry = entry._replace(unkept="locked")
            visit.new[name] = entry._replace(ignored=True, within=judged.within) if judged.ignored else entry

    def _compare(self, visit: _Visit) -> None:
        for name in visit.old.keys() | visit.new.keys():
            old, new = visit.old.get(name), visit.new.get(name)
            if old is new:
                continue
            path, before, after = visit.folder + name, _as_file(old), _as_file(new)
            if after and self._is_litter(path, before, after):
                after = visit.new[name] = after._replace(litter=True)
            if not same(before, after):
                self.edits.append(Edit(path, before, after))
            newly = after and after.ignored and not (same(before, after) and before and before.ignored)
            if after and newly and after.kept and not after.within:
                self.private[path] = after
            old, new = _as_folder(old), _as_folder(new)
            unknown = old and new and not stat.S_IMODE(old.mode)  # as in a migrated snapshot
            if not (same(old, new) or unknown or name == ".git"):
                self.edits.append(Edit(f"{path}/", _bare(old), _bare(new)))

    def _is_litter(self, path: str, before: Entry | None, after: Entry) -> bool:
        for earlier in (self._restored.get(path), before):
            if earlier and same(earlier, after):
                return earlier.litter
        return self._writer == "check" and (before is None or before.litter)

    def _ignored(self, path: str, is_folder: bool, within: str) -> bool:
        if is_folder:
            return bool(within) or self._rules.ignore(f"{path}/")
        if self._afresh and path in self.tracked:  # spares most files the rules
            return False
        if is_dropping(path):
            return True
        # What the user has added to git is never ignored.
        covered = bool(within) or self._rules.ignore(path)
        return covered and (self._writer != "user" or path not in self.tracked)

    def _rules_before(self, folder: str) -> str:
        entry = self._tree_before.file(f"{folder}.gitignore")
        return os.fsdecode(self._snapshots.content(entry)) if entry and entry.size < 2**24 else ""

    @cached_property
    def _tree_before(self) -> Tree:
        return Tree(self._contents, self._last.top)

    @cached_property
    def tracked(self) -> frozenset[str]:
        return frozenset(tracked_paths(self._root))


def tracked_paths(root: Path) -> list[str]:
    try:
        return git_paths("ls-files", "--recurse-submodules", cwd=root) if find_repository(root) else []
    except Fault:  # a repository that git refuses is a folder like any other
        return []


def _kind_of_folder(folder: Entry) -> tuple[str, bool]:
    return folder.stamp, folder.unkept == "disposable"


def _as_file(entry: Entry | None) -> Entry | None:
    return None if entry is None or entry.is_plain_folder else entry


def _as_folder(entry: Entry | None) -> Entry | None:
    return entry if entry and entry.is_plain_folder else None


def _bare(folder: Entry | None) -> Entry | None:
    """Without its listing, which an edit of the folder itself does not need."""
    return folder and folder._replace(size=0, listing="", fingerprint="")
