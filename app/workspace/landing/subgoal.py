"""A subgoal's clone, as the place where its work is merged with what has landed, and checked.

The work is taken out, the parent's news come in, the baseline is measured, and the work goes back on top.
A journal holds the work while it is out, so a repeat after a kill puts it back first.
"""

import json
from collections.abc import Callable, Iterable
from threading import Event

from app.core.comparison.manifests import is_dependency_list, is_manifest
from app.core.failures import Fault
from app.disk import disk_errors, remove_folder, save_json
from app.failpoints import failpoint
from app.workspace.git.ignored_work import ignored_work
from app.workspace.interface import Checks
from app.workspace.landing.inheritance import Inheritance, is_gits, portable, shown_files
from app.workspace.landing.merging import MARKED, has_new_markers, rebased
from app.workspace.landing.writing import rows_to_revert
from app.workspace.layout import Layout
from app.workspace.snapshots.attribution import Attribution
from app.workspace.snapshots.entries import Edit, entry_from, same, shown, some_of
from app.workspace.snapshots.history import edits_since
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules
from app.workspace.snapshots.listings import Tree
from app.workspace.snapshots.store import SnapshotStore, open_store

_NOT_KEPT = "it is too large, a repository or no ordinary file, so it cannot land; remove or ignore it"
_HOOK = "the user's git would run it outside the sandbox, so it cannot land; put it back as it was"
_NOT_PUT_BACK = "another subgoal's file or folder is in its way, so your version is gone; make it again"


class SubgoalFolder:
    """Implements `SubgoalWork`. The subgoal's session is at rest, and takes no turn meanwhile."""

    def __init__(
        self,
        layout: Layout,
        attribution: Attribution,
        checks: Checks,
        set_up: Callable[[], None],
        stop: Event,
    ) -> None:
        self._layout, self._attribution, self._checks = layout, attribution, checks
        self._install, self._stop = set_up, stop
        self._inheritance = Inheritance(layout)
        self._journal = layout.state / "work-aside.json"
        self._conflicts = layout.state / "conflicts.json"

    @disk_errors("merge the subgoal's work")
    def merge(self) -> bool:
        self.put_work_back()
        self._attribution.look(self._stop)
        if self.conflicts() or not (news := self._inheritance.news()):
            return False
        work, new_packages = self.edits(), _names_packages(news)
        save_json(self._journal, work)
        try:
            self._take_out()
            failpoint("landing.work_aside")
            self._inheritance.take_news()
            if new_packages:
                self._install()
            self._attribution.look(self._stop)
            for command in self._layout.options.commands:
                self._checks.measure_baseline(command)
        finally:
            self._put_back(work)
        if new_packages and _names_packages(edit.path for edit in work) and not self.conflicts():
            self._install()
        return True

    @disk_errors("put the subgoal's work back")
    def put_work_back(self) -> None:
        if self._journal.exists():
            listed = json.loads(self._journal.read_text())
            self._take_out()  # the part that was back already
            self._put_back([Edit(path, *map(entry_from, sides)) for path, *sides in listed])

    @disk_errors("read the subgoal's work")
    def conflicts(self) -> list[str]:
        with open_store(self._layout.snapshots) as snapshots:
            found, work = self._untold_conflicts(snapshots), self._work(snapshots)
            found |= {edit.path: MARKED for edit in work if has_new_markers(snapshots, edit)}
        found |= {edit.path: _NOT_KEPT for edit in work if not edit.kept or is_gits(edit.path)}
        hooks = self._inheritance.hooks() if self._layout.sandboxed else ()
        found |= {edit.path: _HOOK for edit in work if f"{edit.path}/".startswith(hooks)}
        return [f"{shown(path)}: {what}" for path, what in sorted(found.items())]

    @disk_errors("read the subgoal's work")
    def edits(self) -> list[Edit]:
        with open_store(self._layout.snapshots) as snapshots:
            return self._work(snapshots)

    @disk_errors("read the parent's files")
    def is_overtaken(self) -> bool:
        return not self._inheritance.news().isdisjoint(edit.path for edit in self.edits())

    @disk_errors("read the subgoal's work")
    def left_behind(self) -> list[str]:
        work, rules = self._layout.work, self._rules()
        with open_store(self._layout.snapshots) as snapshots:
            rows, present = snapshots.rows(), shown_files(snapshots)
            landing = {edit.path for edit in self._work(snapshots)}
        inherited = self._inheritance.files()
        others = (path for path in present.keys() - landing if not same(present[path], inherited.get(path)))
        written = {row.edit.path for row in rows} - landing - inherited.keys()
        ignored = {path for path in written if rules.cover(path) and (work / path).exists()}
        return sorted(
            {*(it for it in others if not rules.cover(it)), *ignored_work(work, rules, rows, ignored)}
        )

    @disk_errors("free the subgoal's clone")
    def free(self) -> None:
        layout = self._layout
        for folder in (layout.repository, layout.work, layout.caches, layout.scratch):
            remove_folder(folder)

    def _work(self, snapshots: SnapshotStore) -> list[Edit]:
        """From the parent's version of each file to the clone's. What no commit would hold is left out."""
        inherited, rules = self._inheritance.files(), self._rules()
        withheld = {row.edit.path for row in snapshots.rows() if row.edit.ignored}
        edits = (
            Edit(edit.path, inherited.get(edit.path), edit.after and portable(edit.after))
            for edit in edits_since(snapshots, 1)
            if edit.path in inherited
            or not (edit.path in withheld or rules.cover(edit.path) or snapshots.copies_secret(edit))
        )
        return [edit for edit in edits if not same(edit.before, edit.after)]

    def _take_out(self) -> None:
        def opposites(snapshots: SnapshotStore) -> list[Edit]:
            return [Edit(edit.path, edit.after, edit.before) for edit in self._work(snapshots)]

        if failed := self._write(opposites):
            raise Fault(f"These could not be written in the subgoal's clone: {some_of(failed)}")

    def _put_back(self, work: list[Edit]) -> None:
        conflicts: dict[str, str] = {}

        def on_top(snapshots: SnapshotStore) -> Iterable[Edit]:
            tree = Tree(snapshots.contents, snapshots.state.snapshot.top)
            for edit in work:
                now = tree.file(edit.path)
                entry, conflict = rebased(snapshots, edit, None if now and now.litter else now)
                if conflict:
                    conflicts[edit.path] = conflict
                yield Edit(edit.path, now, entry)

        conflicts |= dict.fromkeys(self._write(on_top), _NOT_PUT_BACK)
        failpoint("landing.work_back")
        with open_store(self._layout.snapshots) as snapshots:
            save_json(self._conflicts, [snapshots.state.turn, conflicts])
        self._journal.unlink()

    def _write(self, edits: Callable[[SnapshotStore], Iterable[Edit]]) -> set[str]:
        """Returns the paths that are not as they should be."""
        plan, failed = self._attribution.revert(lambda it: rows_to_revert(list(edits(it))), None, "overwrite")
        return {*plan.lost, *plan.left, *failed}

    def _untold_conflicts(self, snapshots: SnapshotStore) -> dict[str, str]:
        """Some leave no mark in the files, so they stand until the agent has had a turn."""
        turn, found = json.loads(self._conflicts.read_text()) if self._conflicts.exists() else (0, {})
        return dict(found) if turn == snapshots.state.turn else {}

    def _rules(self) -> IgnoreRules:
        return IgnoreRules(self._layout.work, outer_rules(self._layout.work))


def _names_packages(paths: Iterable[str]) -> bool:
    return any(is_manifest(path) or is_dependency_list(path) for path in paths)
