"""Text from users and agents, made safe to store and bounded in size."""

import re
from collections.abc import Mapping, Sequence

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def clean(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which every encoder does."""
    return _UNSTORABLE.sub("\ufffd", text)


def clip(text: str, limit: int) -> str:
    """Drop the middle of a long text: conclusions and errors come last."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[... {len(text) - limit} characters left out ...]\n{text[head - limit :]}"


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def fit(text: str, room: int) -> str:
    """Like `clip`, to a number of bytes that includes its mark."""
    if size_of(text) <= room:
        return text
    content, kept = text.encode(errors="replace"), max(3, room - 50)
    head, tail = (
        content[: kept // 3].decode(errors="ignore"),
        content[kept // 3 - kept :].decode(errors="ignore"),
    )
    return f"{head}\n[... {len(text) - len(head) - len(tail)} characters left out ...]\n{tail}"


_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*+:([^/@\s]++)@")


def secret_values(variables: Mapping[str, str]) -> list[str]:
    """The values of variables that are named like secrets, and the passwords in URLs. Longest first."""
    named = [value for name, value in variables.items() if _SECRET_NAME.search(name)]
    in_urls = [password for value in variables.values() for password in _URL_PASSWORD.findall(value)]
    return sorted(set(filter(_is_distinctive, (*named, *in_urls))), key=len, reverse=True)


def _is_distinctive(value: str) -> bool:
    """Blanking a password such as "postgres", or a key file's path, would garble plans and diffs."""
    is_word = len(value) < 12 and not re.search(r"\d", value)
    return len(value) >= 8 and not is_word and not value.startswith(("/", "~/"))


def undecided_tail(text: str, secrets: Sequence[str]) -> int:
    """How many characters at the end may be the start of a secret."""
    starts = (
        size
        for each in secrets
        for size in range(1, min(len(each), len(text) + 1))
        if text.endswith(each[:size])
    )
    return max(starts, default=0)


def redact(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return text


def on_one_line(text: str, limit: int) -> str:
    """A name that cannot pass for anything else in a report."""
    short = text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2) :]}"
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in clean(short))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], total: int = 0, most: int = 5) -> str:
    """The first few of `total` names, which may be more than are given."""
    more = max(total, len(names)) - len(names[:most])
    return ", ".join(on_one_line(name, 160) for name in names[:most]) + (f" and {more:,} more" * (more > 0))
