"""Where a session's record of its folder stands."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from app.workspace.snapshots.entries import Edit, Entry, entry_from
from app.workspace.snapshots.touched import Moment

# A "planned" edit is a step of a rollback that may not have been made yet.
Author = Literal["run", "check", "rollback", "planned"]


class Row(NamedTuple):
    turn: int
    run: int  # 0 for the checks before a turn's first run
    author: Author
    edit: Edit


class Suspect(NamedTuple):
    """A protected path that a run has changed."""

    baseline: Entry | None
    settled: Entry | None  # as the last run or check left it


class Program(NamedTuple):
    """One that was started, and whose writes are not on the record yet."""

    name: str  # of the file with its signs of life
    author: Author
    started_ns: int
    grace_ns: int  # how long it counts as alive after its last sign of life
    git_marks: dict[str, Any]  # see `git_work`


@dataclass
class Snapshot:
    """The folder at one moment. A session's first one is shared with the next session in that folder."""

    top: Entry | None = None
    scanned: Moment | None = None
    basis: str = ""  # the digest of all that decided what is ignored and kept, besides the folder's files
    outer_rules: list[tuple[str, str]] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)  # the user's own `.git` paths
    linked: list[str] = field(default_factory=list)  # what the user's protected links lead to
    secrets: dict[str, str] = field(default_factory=dict)  # the user's ignored files, and their digests

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Snapshot:
        snapshot = cls(**fields)
        snapshot.top = entry_from(snapshot.top)
        snapshot.scanned = snapshot.scanned and Moment(*snapshot.scanned)
        return snapshot


@dataclass
class State:
    turn: int = 0
    run: int = 0
    owner: int = 0  # the ticket of the latest step to write here
    folder: str = ""
    room: int = 0  # `snapshot_room`
    snapshot: Snapshot = field(default_factory=Snapshot)
    # The next scan between programs must visit every path ("whole"), or also judge each anew ("afresh").
    due: Literal["", "whole", "afresh"] = ""
    program: Program | None = None
    restoring: bool = False  # a rollback has planned rows
    user_revision: int = 0  # rises with each snapshot that finds a change of the user's
    told: str = ""  # the digest of the turn, and of what it was last told is not kept
    protect: list[str] = field(default_factory=list)
    suspects: dict[str, Suspect] = field(default_factory=dict)
    changed_by_checks: dict[str, int] = field(default_factory=dict)  # protected paths, and the latest turn

    @classmethod
    def load(cls, text: str) -> State:
        fields = json.loads(text)
        state = cls(**fields | {"snapshot": Snapshot.load(fields.get("snapshot", {}))})
        state.program = state.program and Program(*state.program)
        state.suspects = {path: Suspect(*map(entry_from, pair)) for path, pair in state.suspects.items()}
        return state

    def dump(self) -> str:
        return json.dumps(vars(self), default=vars)
