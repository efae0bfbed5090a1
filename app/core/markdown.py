"""Text from agents, tests and paths, made to stay text in Markdown: no link, image, mention or heading."""

import re

from app.core.text import on_one_line

_TOKEN = re.compile(r"`([^`]+)`([.,;:!?)]*)(?=\s|$)|(?:\w\([^()`]{0,60}\)|\S)+")
# A word in which no dialect finds markup. Backslashes would not do: GitHub links escaped names too.
_PLAIN = re.compile(r"""(?:[("']|[+-](?=\d))?[^\W_]+(?:['\u2019-][^\W_]+|(?<=\d)[.,]\d+)*%?[)"']?[.,;:!?]?""")
_REFERENCE = re.compile(r"(?i)\b[0-9a-f]{7,40}\b|gh-\d")
_LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=[.,;:!?]? |$)")
_BOLD = re.compile(r"(?<!\S)\*\*(\w[^*\n]*)\*\*(?![\w/])")  # agents write it, and its stars would show
_CLOSING = ".,;:"


def code(text: str, limit: int = 160) -> str:
    text = on_one_line(text, limit)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if text[:1] in "` " or text[-1:] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def prose(text: str, limit: int) -> str:
    """On one line, with each word that could be markup in a code span."""
    words = " ".join(_BOLD.sub(r"\1", text[: limit * 4]).split())
    words = words if len(words) <= limit else f"{words[:limit].rpartition(' ')[0] or words[:limit]} …"
    safe = " ".join(_word(found, limit) for found in _TOKEN.finditer(words))
    return _LIST_MARK.sub(lambda found: f"{found[1]}\\{found[2]}", safe)


def _word(found: re.Match[str], limit: int) -> str:
    if found[1]:
        return code(found[1], limit) + found[2]
    word = found[0]
    if word in ("…", "-", "+", "\u2013", "\u2014") or (
        _PLAIN.fullmatch(word) and not _REFERENCE.search(word)
    ):
        return word
    bare = word.rstrip(_CLOSING) or word
    return code(bare, limit) + word[len(bare) :]
