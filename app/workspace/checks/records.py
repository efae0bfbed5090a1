"""Each check's full results, and the waivers given. They can be large, so they stay on the session's disk."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from app.core.comparison.compare import Compared
from app.core.evidence import CheckResult
from app.core.test_results import CheckRun
from app.disk import disk_errors, sync
from app.workspace.layout import Layout
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.record import LAST
from app.workspace.snapshots.store import SnapshotStore


@dataclass(frozen=True, slots=True)
class Moment:
    """Tells later whether anything has changed since."""

    turn: int
    edits: int  # that runs and rollbacks had made in that turn
    users_part: str  # changes with the user's edits, and with the options that say how checks run

    @classmethod
    def now(cls, layout: Layout, snapshots: SnapshotStore) -> Moment:
        turn, options = snapshots.state.turn, layout.options
        surroundings = digest_of(
            ascii((sorted(options.env.items()), options.allow, *options.network)).encode()
        )
        return cls(turn, _edits(snapshots, turn, LAST), f"{snapshots.state.user_revision} {surroundings}")

    def is_after_all_edits(self, snapshots: SnapshotStore, last_turn: int = LAST) -> bool:
        return self.turn <= last_turn and _edits(snapshots, self.turn, last_turn) == self.edits


@dataclass(frozen=True, slots=True)
class Latest:
    """A check's last run in the folder itself."""

    run: CheckRun
    moment: Moment
    compared: Compared | None = None  # None for a run before the work
    waived: CheckResult | None = None  # its result once files had been waived

    def gave(self, result: CheckResult) -> bool:
        return result in (self.compared and self.compared.result, self.waived)


@dataclass(frozen=True, slots=True)
class CheckRecord:
    since: int  # the first turn whose work the baseline lacks
    baseline: CheckRun
    users_part: str  # of the moment at which the baseline was measured
    latest: Latest | None


@dataclass(frozen=True, slots=True)
class Waivers:
    since: int = 0  # they end when the baseline moves
    # Each path's reason, and the digest of the content that was waived.
    given: dict[str, tuple[str, str]] = field(default_factory=dict)


_ADAPTERS: dict[type, TypeAdapter[Any]] = {each: TypeAdapter(each) for each in (CheckRecord, Waivers)}


class Records:
    def __init__(self, layout: Layout) -> None:
        self._folder = layout.state / "results"

    def of_check(self, command: str) -> CheckRecord | None:
        return _load(self._file(command), CheckRecord)

    def save_check(self, command: str, record: CheckRecord) -> None:
        _save(self._file(command), record)

    def waivers(self, since: int) -> Waivers:
        stored = _load(self._folder / "waivers.json", Waivers)
        return stored if stored and stored.since == since else Waivers(since)

    def save_waivers(self, waivers: Waivers) -> None:
        _save(self._folder / "waivers.json", waivers)

    def _file(self, command: str) -> Path:
        return self._folder / f"{digest_of(ascii(command).encode())}.json"


def _edits(snapshots: SnapshotStore, first_turn: int, last_turn: int) -> int:
    return sum(row.author != "check" for row in snapshots.rows(first_turn, last_turn))


@disk_errors("read the checks' results")
def _load[Value](file: Path, shape: type[Value]) -> Value | None:
    """What is not there, or cannot be read, is measured again."""
    try:
        value: Value = _ADAPTERS[shape].validate_json(file.read_bytes())
    except FileNotFoundError, ValidationError:
        return None
    return value


@disk_errors("keep the checks' results")
def _save(file: Path, value: CheckRecord | Waivers) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete_on_close=False) as draft:
        draft.write(_ADAPTERS[type(value)].dump_json(value))
        draft.close()
        sync(Path(draft.name))
        os.replace(draft.name, file)
