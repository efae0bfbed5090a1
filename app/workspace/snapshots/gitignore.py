"""The lines of a .gitignore, matched as git matches them.

Agents write these too, so no match may backtrack far: what follows a wildcard takes the first place where
it fits, and keeps it (an atomic group).
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

_MEMBER = rb"\[:([a-z]*):\]|\\?+(.)(?:-(?!\])\\?+(.))?"
_TOKEN = re.compile(rb"\*+|\[[!^]?+(?:%s)(?>(?:(?!\])(?:%s))*)\]|\\?." % (_MEMBER, _MEMBER), re.DOTALL)
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"space": rb" \t\n\r",
    b"punct": rb"!-/:-@\[-`{-~",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}
_ANY_NAME = rb"[^/]++/"


class _Rule(NamedTuple):
    pattern: re.Pattern[bytes]  # each name in it ends in a slash
    ignores: bool
    anchored: bool
    folders_only: bool


class Rules:
    """Like git, this skips a line that makes no sense."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._rules: list[_Rule] = []
        for line in lines:
            with suppress(ValueError, KeyError):
                self._rules.append(_parse(os.fsencode(line)))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def verdict(self, path: str) -> bool | None:
        """That of the last line for the path itself, not a folder above. A folder's path ends in a slash."""
        is_folder = path.endswith("/")
        whole = os.fsencode(path if is_folder else f"{path}/")
        name = whole[whole.rfind(b"/", 0, -1) + 1 :]
        for pattern, ignores, anchored, folders_only in reversed(self._rules):
            if (is_folder or not folders_only) and pattern.fullmatch(whole if anchored else name):
                return ignores
        return None


def parent(path: str) -> str:
    """Folders end in a slash; the top is ""."""
    return path[: path.rfind("/", 0, -1) + 1]


def lineage(path: str) -> list[str]:
    """The folders above a path from the outermost on, then the path."""
    return [path[: end + 1] for end, letter in enumerate(path[:-1]) if letter == "/"] + [path]


def _parse(line: bytes) -> _Rule:
    tokens = []
    for found in _TOKEN.finditer(line.removeprefix(b"!")):
        if found[0] in (b"[", b"\\"):
            raise ValueError("unfinished")
        tokens.append(found[0])
    while tokens[-1:] == [b" "]:
        tokens.pop()
    names: list[list[bytes]] = [[]]
    for token in tokens:
        if token in (b"/", b"\\/"):
            names.append([])
        else:
            names[-1].append(token)
    folders_only = not names[-1]
    if folders_only:
        names.pop()
    if line.startswith(b"#") or not any(names):
        raise ValueError("no rule")
    pattern = re.compile(_path_pattern(names if names[0] else names[1:]))
    return _Rule(pattern, not line.startswith(b"!"), len(names) > 1, folders_only)


def _path_pattern(names: list[list[bytes]]) -> bytes:
    stretches = [b""]
    for name in names:
        if len(name) == 1 and name[0].startswith(b"**"):
            stretches.append(b"")
        else:
            stretches[-1] += b"(?>%s/)" % _name_pattern(name)
    stretches[-1] = stretches[-1] or _ANY_NAME  # `d/**` is what lies in `d`, not `d`
    return _joined(stretches, b"(?:%s)*" % _ANY_NAME)


def _name_pattern(tokens: list[bytes]) -> bytes:
    stretches = [b""]
    for token in tokens:
        if token.startswith(b"*"):
            stretches.append(b"")
        elif token.startswith(b"["):
            stretches[-1] += _set_pattern(token[1:-1])
        else:
            stretches[-1] += b"[^/]" if token == b"?" else re.escape(token[-1:])
    return _joined(stretches, b"[^/]*")


def _set_pattern(inside: bytes) -> bytes:
    negated = inside.startswith((b"!", b"^"))
    members = (
        _CLASSES[name] if not first else b"\\x%02x-\\x%02x" % (first[0], max(first, last)[0])
        for name, first, last in re.findall(_MEMBER, inside[negated:], re.DOTALL)
    )
    return b"(?!/)[%s%s]" % (b"^" * negated, b"".join(members))


def _joined(stretches: list[bytes], wildcard: bytes) -> bytes:
    first, *rest = stretches
    middle = b"".join(b"(?>%s?%s)" % (wildcard, each) for each in rest[:-1])
    return first + middle + wildcard + rest[-1] if rest else first
