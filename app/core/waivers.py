"""Reading `WAIVE path: reason` from what a reviewer or judge wrote after approving."""

import re
from dataclasses import dataclass

from app.core.fences import unquoted_lines
from app.core.text import clip

MAX_WAIVERS = 200
REASON_CHARS = 500

_LINE = re.compile(r"[\s>*_`+-]*+(?:\d++[.)]\s++)?[*_`]*+WAIVE[*_]*+:?[*_]*+\s++(.+)")
_PATH_AND_REASON = re.compile(r"(.+?)(?::[*_]*+\s|\uff1a)(.*)")
_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)(.*)")


@dataclass(frozen=True, slots=True)
class Waiver:
    path: str
    reason: str


def is_waiver_line(line: str) -> bool:
    return bool(_LINE.fullmatch(line))


def parse_waivers(text: str) -> tuple[Waiver, ...]:
    """Decoration is forgiven. A line without a reason, or in a fenced quotation, waives nothing."""
    found = {}
    for _, line in unquoted_lines(text.splitlines(), _FENCE):
        if (waive := _LINE.fullmatch(line)) and (parts := _PATH_AND_REASON.match(waive[1])):
            path = parts[1].strip("`*'\" ").removeprefix("./")
            if path and (reason := parts[2].strip("* \t")):
                found[path] = Waiver(path[:1000], clip(reason, REASON_CHARS))
    return tuple(found.values())[:MAX_WAIVERS]
