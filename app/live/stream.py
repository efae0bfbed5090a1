"""A session's frames in Redis. Each is encoded once, and passed on as that line of JSON."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic_core import from_json, to_json

from app.core.frames import FRAME_KINDS, Frame
from app.live.connection import Connection, outages


def encode(frame: Frame, session_id: str, turn_id: str | None) -> str:
    """All of a frame but its number, which Redis puts in front."""
    body = {"type": frame.type, "data": frame, "session_id": session_id, "turn_id": turn_id}
    return to_json({**body, "at": datetime.now(UTC)}).decode()


def seq_of(line: str) -> int:
    return int(from_json(line)["seq"])


def is_overview(line: str) -> bool:
    """Whether it tells of a change to the record: to a turn, a plan or a goal."""
    kind = FRAME_KINDS.get(from_json(line)["type"])
    return bool(kind and kind.overview)


@dataclass(frozen=True, slots=True)
class Stretch:
    """Some frames, and how the session stood when they were read."""

    seq: int  # the last frame's number; -1 if Redis has no such session
    version: int
    relayed: int
    idle: bool
    lines: list[str]

    @property
    def reaches_end(self) -> bool:
        return not self.lines or seq_of(self.lines[-1]) == self.seq


def read(redis: Connection, session_id: str, after: int, count: int) -> Stretch:
    head, *lines = redis.run("read", session_id, after, count).decode().split("\n")
    seq, version, relayed, idle = json.loads(head)
    return Stretch(seq, version, relayed, idle, lines)


def trim(redis: Connection, session_id: str, archived_seq: int) -> None:
    with outages():
        redis.client.xtrim(f"autopilot:{{{session_id}}}:frames", minid=archived_seq + 1, approximate=False)
