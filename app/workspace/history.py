"""Decides who wrote what: a run, a check or the user."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import TypeVar

from app.core.failures import Stopped
from app.workspace import protection
from app.workspace.entries import Edit, read_now, same
from app.workspace.ignoring import outer_rules
from app.workspace.layout import Layout
from app.workspace.ledger import Ledger, Overtaken, Row, State, open_ledger
from app.workspace.scan import Scan
from app.workspace.sweep import sweep

Result = TypeVar("Result")

_EXAMPLES_PER_IGNORED_FOLDER = 20
_EXAMPLES_PER_CHECK = 20


class History:
    def __init__(self, layout: Layout, born: int) -> None:
        self._layout = layout
        self._root = layout.work
        self._born = born

    def update(self, change: Callable[[Ledger], Result], create: bool = False) -> Result:
        """Run `change` on the ledger, and again if another step saved before it did."""
        while True:
            with suppress(Overtaken), open_ledger(self._layout.ledger, create) as ledger:
                return change(ledger)

    def refuse_if_replaced(self, state: State, turn: int, run: int) -> None:
        at, latest = (turn, run), (state.turn, state.run)
        if at < latest or (at == latest and self._born < state.owner):
            raise Stopped("Another worker has taken this session over.")

    def begin(self, ledger: Ledger, turn: int, run: int, stop: Event) -> None:
        state = ledger.state
        self.refuse_if_replaced(state, turn, run)
        state.owner = self._born
        if state.phase == "open":
            if (turn, run) == (state.turn, state.run):
                ledger.save()
                return
            self._close(ledger, stop)
        scan = self._scan_between_runs(ledger, stop)
        protection.reconsider(state, self._root)
        state.turn, state.run, state.phase, state.checking = turn, run, "open", False
        state.scanned, state.spared = scan.started, scan.spared
        ledger.save(scan.listings)

    def end(self, ledger: Ledger, turn: int, run: int) -> None:
        state = ledger.state
        if (turn, run) == (state.turn, state.run) and state.phase != "sealed":
            self.refuse_if_replaced(state, turn, run)
            self._close(ledger, Event())

    def seal(self, ledger: Ledger) -> None:
        """Whatever is written from now on is not the last run's."""
        state = ledger.state
        if state.phase == "open":
            self.refuse_if_replaced(state, state.turn, state.run)
            self._close(ledger, Event())
        state.phase = "sealed"

    def finish(self, ledger: Ledger) -> None:
        self.seal(ledger)
        ledger.state.owner = max(ledger.state.owner, self._born)
        ledger.save()

    def tampered(self, ledger: Ledger) -> list[str]:
        """Saves nothing."""
        state = ledger.state
        self._adopt_globs(ledger)
        if state.phase == "open":
            protection.blame(state, self._scan_run(ledger, Event()).edits)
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
            self.update(lambda ledger: self._after_check(ledger, untouched, changed))

    def _protected_edits(self) -> dict[str, Edit]:
        """Since the last snapshot. Saves nothing."""
        with open_ledger(self._layout.ledger) as ledger:
            if not (ledger.state.protect and ledger.state.scanned):
                return {}
            return protection.protected_among(ledger.state, self._scan_run(ledger, Event()).edits)

    def _before_check(self, ledger: Ledger) -> list[Row]:
        state = ledger.state
        self.seal(ledger)
        protection.reconsider(state, self._root)
        state.checking = True
        ledger.save()
        latest = {row.edit.path: row for row in ledger.rows(state.turn) if row.edit.kept}
        return [
            row for path, row in latest.items() if same(read_now(self._root, path, row.settled), row.settled)
        ]

    def _after_check(self, ledger: Ledger, untouched: list[Row], changed: list[str]) -> None:
        if ledger.state.checking:  # or else a successor has begun a run
            protection.reconsider(ledger.state, self._root)
            ledger.state.checking = False
            ledger.state.changed_by_checks |= dict.fromkeys(changed, ledger.state.turn)
            now = ((row, read_now(self._root, row.edit.path, row.settled)) for row in untouched)
            ledger.save(settled={row.id: entry for row, entry in now if not same(entry, row.settled)})

    def _close(self, ledger: Ledger, stop: Event) -> None:
        scan = self._scan_run(ledger, stop)
        edits = sweep(self._root, scan.edits)
        protection.blame(ledger.state, edits)
        ledger.state.phase, ledger.state.scanned, ledger.state.spared = "ended", scan.started, scan.spared
        ledger.save(scan.listings, _worth_recording(edits))

    def _scan_run(self, ledger: Ledger, stop: Event) -> Scan:
        return Scan(self._root, ledger, protection.protected_globs(ledger.state), by_run=True).take(stop)

    def _scan_between_runs(self, ledger: Ledger, stop: Event) -> Scan:
        state = ledger.state
        afresh = self._adopt_globs(ledger) or state.scanned is None
        while True:
            if afresh:
                state.outer_rules = outer_rules(self._root)
            scan = Scan(self._root, ledger, protection.protected_globs(state), False, afresh).take(stop)
            linked = len(state.linked)
            protection.follow_links(state, self._root, scan.links)
            new_rules = any(each.path.endswith(".gitignore") and not each.ignored for each in scan.edits)
            if len(state.linked) == linked and (afresh or not new_rules):
                break
            afresh = True
        nested = {each.path for each in scan.edits if each.path.endswith("/.git") and not each.ignored}
        state.repositories = sorted(nested.union(state.repositories))
        return scan

    def _adopt_globs(self, ledger: Ledger) -> bool:
        changed = ledger.state.protect != list(self._layout.options.protect)
        if changed:
            protection.protect_anew(ledger.state, self._layout.options.protect, ledger.rows())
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
