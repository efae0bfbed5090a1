"""Text from agents, made unable to act on a terminal."""

import re

from app.core.text import without_colour

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """Hides nothing: what could act is spelled out."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """For prose and tools' output, where colours and carriage returns are only noise."""
    return escaped(re.sub(r"\r\n?", "\n", without_colour(text)))


def one_line(text: str) -> str:
    return " ".join(inert(text).split())
