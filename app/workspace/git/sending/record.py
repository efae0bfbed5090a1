"""What `autopilot pr` has sent of a session, kept in the user's `.git`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from app.disk import disk_errors, save_json


@dataclass(frozen=True)
class Sent:
    branch: str
    target: str  # the branch that it is meant for
    commit: str
    turn: int  # the last whose work it holds
    title: str
    description: str


class Record:
    """A push is noted before it starts, so one that was cut off after it arrived is recognised."""

    def __init__(self, git_folder: Path, session_id: str) -> None:
        self._file = git_folder / "autopilot" / f"{session_id}.sent"

    @disk_errors("read what was sent before")
    def last(self, branches: Mapping[str, str]) -> Sent | None:
        """`branches` are the remote's."""
        noted = json.loads(self._file.read_text()) if self._file.exists() else (None, None)
        sent, under_way = (Sent(**each) if each else None for each in noted)
        return under_way if under_way and branches.get(under_way.branch) == under_way.commit else sent

    @disk_errors("note what is sent")
    def note(self, sent: Sent | None, under_way: Sent | None = None) -> None:
        self._file.parent.mkdir(exist_ok=True)
        save_json(self._file, [each and asdict(each) for each in (sent, under_way)])
