"""Works out what a rollback has to write, and puts all that it will displace in the store."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field

from app.core.failures import Conflict
from app.workspace.interface import OnConflict
from app.workspace.snapshots.companions import database_of, family_of
from app.workspace.snapshots.entries import Edit, Entry, read_now, same, some_of, stamp_of, status_at
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.globs import is_dropping
from app.workspace.snapshots.history import spans_by_path, undone
from app.workspace.snapshots.merging import without
from app.workspace.snapshots.state import Row
from app.workspace.snapshots.store import SnapshotStore

_NEW_FOLDER = Entry(stat.S_IFDIR | 0o755)


@dataclass
class Plan:
    steps: list[Edit] = field(default_factory=list)
    lost: set[str] = field(default_factory=set)  # no snapshot holds what was there
    left: set[str] = field(default_factory=set)  # these stay as the user left them, with the session's work
    merged: set[str] = field(default_factory=set)  # the user's own edits to these stay
    overwritten: set[str] = field(default_factory=set)  # the user's own edits to these go


def plan_rollback(snapshots: SnapshotStore, rows: Sequence[Row], on_conflict: OnConflict) -> Plan:
    """Writes nothing in the folder. Raises Conflict, for the field `conflicts`, if told to refuse."""
    return _Planner(snapshots, rows, on_conflict).plan()


class _Planner:
    def __init__(self, snapshots: SnapshotStore, rows: Sequence[Row], on_conflict: OnConflict) -> None:
        self._snapshots, self._root, self._on_conflict = snapshots, snapshots.root, on_conflict
        self._spans = spans_by_path(row.edit for row in rows if row.author != "planned")
        self._steps: dict[str, Edit] = {}
        self._lost: set[str] = set()
        self._clashes: set[str] = set()
        self._plan = Plan()

    def plan(self) -> Plan:
        changed = [path for path, spans in self._spans.items() if _changes(spans) and not path.endswith("/")]
        for path in changed:
            if folder := self._spans[path][-1].bulk_folder:
                self._plan.lost.add(folder)
        followed = [path for path in changed if not self._spans[path][-1].disposable]
        for database in sorted({database_of(path) for path in followed}):
            members = [it for it in family_of(database) if it in self._spans or status_at(self._root, it)]
            if len(members) == 1:
                self._plan_file(members[0], alone=True)
            else:
                self._plan_family(database, members)
        self._spare_only_copies()
        self._hold_back()
        leaving = self._leaving()
        self._clashes |= {
            it.path for it in self._steps.values() if it.after and self._blocked(it.path, leaving)
        }
        self._hold_back()
        return self._conclude()

    def _plan_file(self, path: str, alone: bool) -> None:
        spans = self._spans[path]
        original, last = spans[0].before, spans[-1].after
        if original and not original.restorable:
            status = status_at(self._root, path)
            if not (status and stamp_of(status) == original.stamp):
                self._lost.add(path)
            return
        now = self._keep(path, last)
        untouched = len(spans) == 1 and same(now, last)
        target, clean = original, untouched or same(now, original)
        if not untouched and alone and not self._within(path):
            target, clean = undone(self._snapshots, spans, now)
        elif alone and now is None and last:  # the user has deleted it
            return
        if not clean:
            if last and last.litter and alone:  # what a check made, and the user has made their own
                return
            if self._on_conflict == "overwrite":
                target = original
                self._plan.overwritten.add(path)
            elif self._on_conflict == "keep" and alone and not same(target := self._users(path, now), now):
                self._plan.left.add(path)
            else:
                self._clashes.add(path)
                return
        elif not same(target, original):
            self._plan.merged.add(path)
        self._step(path, now, target)

    def _users(self, path: str, now: Entry | None) -> Entry | None:
        """The user's own version: without what the session wrote after the edit that clashes."""
        for span in reversed(self._spans[path]):
            earlier, clean = without(self._snapshots, span, now)
            if not clean or (self._within(path) and not same(now, span.after)):
                break
            now = earlier
        return now

    def _plan_family(self, database: str, members: list[str]) -> None:
        for path in members:
            if path in self._spans:
                self._plan_file(path, alone=False)
            elif path == database:  # nothing says what it held when its journal was written
                self._lost.add(path)
            elif self._on_conflict == "overwrite":
                self._plan.overwritten.add(path)
                self._step(path, self._keep(path, None), None)
            else:
                self._clashes.add(path)

    def _step(self, path: str, now: Entry | None, target: Entry | None) -> None:
        if same(now, target):
            return
        if (now and not (now.restorable or stat.S_ISSOCK(now.mode))) or (target and not target.restorable):
            self._lost.add(path)
        else:
            self._steps[path] = Edit(path, now, target)

    def _keep(self, path: str, last: Entry | None) -> Entry | None:
        """What is at a path now, with its content in the store, at any size."""
        now = read_now(self._root, path, last if last and last.kept else None, self._snapshots.contents.put)
        status = status_at(self._root, path)
        if now and last and status and last.stamp == stamp_of(status):
            now = now._replace(stamp=last.stamp)
        like = next((side for span in self._spans.get(path, ())[::-1] for side in span.sides[::-1]), None)
        if now is None:
            return None
        litter = bool(last and last.litter and same(now, last))
        return now._replace(ignored=like.ignored if like else True, within=self._within(path), litter=litter)

    def _within(self, path: str) -> str:
        spans = self._spans.get(path) or self._spans.get(database_of(path), [])
        return next((span.within for span in reversed(spans) if span.sides), "")

    def _spare_only_copies(self) -> None:
        """A file too large for snapshots may be all that is left of a lost one, so it stays in sight."""
        if self._lost:
            lasts = {path: self._spans[path][-1].after for path in self._steps if path in self._spans}
            self._lost |= {path for path, last in lasts.items() if last and last.unkept == "large"}

    def _hold_back(self) -> None:
        """A database goes back whole or not at all. So does an ignored folder, but for its deleted files."""
        stuck = self._lost | self._clashes
        databases, folders = set(map(database_of, stuck)), set(map(self._within, stuck)) - {""}
        self._steps = {
            path: step
            for path, step in self._steps.items()
            if database_of(path) not in databases and not (step.before and self._within(path) in folders)
        }
        # Of a database in such a folder, deleted journals must not come back alone.
        for path in list(self._steps):
            others = (each for each in family_of(path) if each != path and status_at(self._root, each))
            if self._within(path) in folders and any(others):
                del self._steps[path]

    def _leaving(self) -> set[str]:
        """The files that go, and the session's folders that are then empty."""
        leaving = {path for path, step in self._steps.items() if not step.after}
        needed = {each for path, step in self._steps.items() if step.after for each in lineage(path)[:-1]}
        for path, spans in reversed(self._spans.items()):
            made = path.endswith("/") and spans[0].before is None and spans[-1].after
            if made and path not in needed and self._folder_now(path):
                inside = (path + name for name in os.listdir(self._root / path))
                if all({it, f"{it}/"} & leaving or self._is_cache(it) for it in inside):
                    leaving.add(path)
        return leaving

    def _is_cache(self, path: str) -> bool:
        if not self._folder_now(f"{path}/"):
            return is_dropping(path)
        names = os.listdir(self._root / path)
        return is_dropping(f"{path}/x.pyc") and all(self._is_cache(f"{path}/{name}") for name in names)

    def _blocked(self, path: str, leaving: set[str]) -> bool:
        """Whether something that stays is in the way: a file or link above the path, or a folder at it."""
        for above in lineage(path) if path.endswith("/") else lineage(path)[:-1]:
            if not self._folder_now(above):
                return above[:-1] not in leaving and status_at(self._root, above) is not None
        return not path.endswith("/") and bool(self._folder_now(f"{path}/")) and f"{path}/" not in leaving

    def _folder_now(self, path: str) -> Entry | None:
        return read_now(self._root, path, None, self._snapshots.contents.put)

    def _folder_steps(self) -> list[Edit]:
        leaving = self._leaving()
        steps = {path: Edit(path, self._folder_now(path), None) for path in leaving if path.endswith("/")}
        wanted = {path for path, step in self._steps.items() if step.after}
        for path, spans in self._spans.items():
            original, last = spans[0].before, spans[-1].after
            if path.endswith("/") and original and not same(original, last):
                now = self._folder_now(path)
                if now and same(now, last) and stat.S_IMODE(original.mode):
                    steps[path] = Edit(path, now, original)
                elif not (now or last or self._blocked(path, leaving)):
                    wanted.add(path)
        for path in {each for it in wanted for each in lineage(it) if each.endswith("/")}:
            if not self._folder_now(path):
                sides = (side for span in self._spans.get(path, ()) for side in span.sides)
                steps[path] = Edit(
                    path, None, next((it for it in sides if stat.S_IMODE(it.mode)), _NEW_FOLDER)
                )
        return list(steps.values())

    def _conclude(self) -> Plan:
        plan = self._plan
        # A build or a log that has moved on must not hold up the rest.
        refused = [path for path in self._clashes if not self._within(path)]
        if refused and self._on_conflict == "refuse":
            raise Conflict(
                "Nothing was rolled back, because your own later changes cannot be told apart from the "
                f"session's in: {some_of(refused)}. Either keep your version of those and roll back the "
                "rest, or overwrite them, which can be undone.",
                "conflicts",
            )
        plan.lost |= {self._within(path) or path for path in self._lost}
        plan.left |= {self._within(path) or path for path in self._clashes}
        plan.merged &= self._steps.keys()
        plan.overwritten &= self._steps.keys()
        plan.steps = [*self._steps.values(), *self._folder_steps()]
        return plan


def _changes(spans: Sequence[Edit]) -> bool:
    return any(not same(span.before, span.after) for span in spans)
