"""Decides who wrote what: a run, a check or the user."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event

from app.core.failures import Stopped
from app.workspace.checks import protection
from app.workspace.layout import Layout
from app.workspace.snapshots.entries import Edit, read_now, same
from app.workspace.snapshots.ignoring import outer_rules
from app.workspace.snapshots.scan import Scan
from app.workspace.snapshots.store import Overtaken, Row, SnapshotStore, State, open_store
from app.workspace.snapshots.sweep import sweep

_EXAMPLES_PER_IGNORED_FOLDER = 20
_EXAMPLES_PER_CHECK = 20


class Attribution:
    def __init__(self, layout: Layout, born: int) -> None:
        self._layout = layout
        self._root = layout.work
        self._born = born

    def update[Result](self, change: Callable[[SnapshotStore], Result], create: bool = False) -> Result:
        """Run `change` on the snapshots, and again if another step saved before it did."""
        while True:
            with suppress(Overtaken), open_store(self._layout.snapshots, create) as snapshots:
                return change(snapshots)

    def refuse_if_replaced(self, state: State, turn: int, run: int) -> None:
        at, latest = (turn, run), (state.turn, state.run)
        if at < latest or (at == latest and self._born < state.owner):
            raise Stopped("Another worker has taken this session over.")

    def begin(self, snapshots: SnapshotStore, turn: int, run: int, stop: Event) -> None:
        state = snapshots.state
        self.refuse_if_replaced(state, turn, run)
        state.owner = self._born
        if state.phase == "open":
            if (turn, run) == (state.turn, state.run):
                snapshots.save()
                return
            self._close(snapshots, stop)
        scan = self._scan_between_runs(snapshots, stop)
        protection.reconsider(state, self._root)
        state.turn, state.run, state.phase, state.checking = turn, run, "open", False
        state.scanned, state.spared = scan.started, scan.spared
        snapshots.save(scan.listings)

    def end(self, snapshots: SnapshotStore, turn: int, run: int) -> None:
        state = snapshots.state
        if (turn, run) == (state.turn, state.run) and state.phase != "sealed":
            self.refuse_if_replaced(state, turn, run)
            self._close(snapshots, Event())

    def seal(self, snapshots: SnapshotStore) -> None:
        """Whatever is written from now on is not the last run's."""
        state = snapshots.state
        if state.phase == "open":
            self.refuse_if_replaced(state, state.turn, state.run)
            self._close(snapshots, Event())
        state.phase = "sealed"

    def finish(self, snapshots: SnapshotStore) -> None:
        self.seal(snapshots)
        snapshots.state.owner = max(snapshots.state.owner, self._born)
        snapshots.save()

    def tampered(self, snapshots: SnapshotStore) -> list[str]:
        """Saves nothing."""
        state = snapshots.state
        self._adopt_globs(snapshots)
        if state.phase == "open":
            protection.blame(state, self._scan_run(snapshots, Event()).edits)
        else:
            protection.reconsider(state, self._root)
        return sorted(state.suspects)

    @contextmanager
    def checking(self) -> Iterator[list[str]]:
        """Around a check, so that what it does to a run's files is not taken for the user's doing.

        Afterwards the list holds the protected paths that the check changed: it ran the agent's code.
        """
        untouched = self.update(self._before_check)
        before = self._protected_edits()
        changed: list[str] = []
        try:
            yield changed
        finally:
            changed += _differing(before, self._protected_edits())[:_EXAMPLES_PER_CHECK]
            self.update(lambda snapshots: self._after_check(snapshots, untouched, changed))

    def _protected_edits(self) -> dict[str, Edit]:
        """Since the last snapshot. Saves nothing."""
        with open_store(self._layout.snapshots) as snapshots:
            if not (snapshots.state.protect and snapshots.state.scanned):
                return {}
            return protection.protected_among(snapshots.state, self._scan_run(snapshots, Event()).edits)

    def _before_check(self, snapshots: SnapshotStore) -> list[Row]:
        state = snapshots.state
        self.seal(snapshots)
        protection.reconsider(state, self._root)
        state.checking = True
        snapshots.save()
        latest = {row.edit.path: row for row in snapshots.rows(state.turn) if row.edit.kept}
        return [
            row for path, row in latest.items() if same(read_now(self._root, path, row.settled), row.settled)
        ]

    def _after_check(self, snapshots: SnapshotStore, untouched: list[Row], changed: list[str]) -> None:
        if snapshots.state.checking:  # or else a successor has begun a run
            protection.reconsider(snapshots.state, self._root)
            snapshots.state.checking = False
            snapshots.state.changed_by_checks |= dict.fromkeys(changed, snapshots.state.turn)
            now = ((row, read_now(self._root, row.edit.path, row.settled)) for row in untouched)
            snapshots.save(settled={row.id: entry for row, entry in now if not same(entry, row.settled)})

    def _close(self, snapshots: SnapshotStore, stop: Event) -> None:
        scan = self._scan_run(snapshots, stop)
        edits = sweep(self._root, scan.edits)
        protection.blame(snapshots.state, edits)
        snapshots.state.phase, snapshots.state.scanned, snapshots.state.spared = (
            "ended",
            scan.started,
            scan.spared,
        )
        snapshots.save(scan.listings, _worth_recording(edits))

    def _scan_run(self, snapshots: SnapshotStore, stop: Event) -> Scan:
        return Scan(self._root, snapshots, protection.protected_globs(snapshots.state), by_run=True).take(
            stop
        )

    def _scan_between_runs(self, snapshots: SnapshotStore, stop: Event) -> Scan:
        state = snapshots.state
        afresh = self._adopt_globs(snapshots) or state.scanned is None
        while True:
            if afresh:
                state.outer_rules = outer_rules(self._root)
            scan = Scan(self._root, snapshots, protection.protected_globs(state), False, afresh).take(stop)
            linked = len(state.linked)
            protection.follow_links(state, self._root, scan.links)
            new_rules = any(each.path.endswith(".gitignore") and not each.ignored for each in scan.edits)
            if len(state.linked) == linked and (afresh or not new_rules):
                break
            afresh = True
        nested = {each.path for each in scan.edits if each.path.endswith("/.git") and not each.ignored}
        state.repositories = sorted(nested.union(state.repositories))
        return scan

    def _adopt_globs(self, snapshots: SnapshotStore) -> bool:
        changed = snapshots.state.protect != list(self._layout.options.protect)
        if changed:
            protection.protect_anew(snapshots.state, self._layout.options.protect, snapshots.rows())
        return changed


def _differing(one: dict[str, Edit], other: dict[str, Edit]) -> list[str]:
    """The paths on which two sets of edits to the same snapshot disagree."""
    alike = {path for path in one.keys() & other.keys() if same(one[path].after, other[path].after)}
    return sorted((one.keys() | other.keys()) - alike)


def _worth_recording(edits: Iterable[Edit]) -> Iterator[Edit]:
    seen: Counter[str] = Counter()
    for edit in sorted(edits):
        folder = "" if edit.reversible else edit.bulk_folder
        seen[folder] += 1
        if not folder or seen[folder] <= _EXAMPLES_PER_IGNORED_FOLDER:
            yield edit
