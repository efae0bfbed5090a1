"""What is known against a result without blocking it. The user always hears of it."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Literal, get_args

from app.core.text import clean, clip, count, some_of

# Worst first.
DoubtKind = Literal[
    "unreviewed",
    "unchecked",
    "waived",
    "tests_changed",
    "unproven",
    "flaky",
    "still_failing",
    "ignored_files",
    "killed",
    "blocked",
]
KINDS: tuple[DoubtKind, ...] = get_args(DoubtKind)
MAX_PATHS = 50
MAX_OF_A_KIND = 20
TEXT_CHARS = 1000
_EVENTS = ("flaky", "killed", "blocked")
_HOW_THINGS_STAND = ("unchecked", "still_failing")


@dataclass(frozen=True, slots=True)
class Doubt:
    kind: DoubtKind
    text: str
    paths: tuple[str, ...] = ()


def doubt_about(kind: DoubtKind, text: str, paths: Iterable[str]) -> Doubt:
    """A doubt whose text ends by naming some of its paths."""
    ordered = sorted(set(map(clean, paths)))
    return Doubt(kind, f"{text}: {some_of(ordered)}", tuple(ordered))


def killed_job(command: str) -> Doubt:
    return Doubt("killed", f"The agent stopped while this was still running, so it was ended: {command}")


def in_words(kind: str, text: str) -> str:
    """A waiver's text is only its path and reason."""
    return f"Waived: {text}" if kind == "waived" else text


def with_doubts(headline: str, doubts: Sized) -> str:
    """A result never stands alone when something is known against it."""
    return f"{headline}, with {count(len(doubts), 'doubt')}" if doubts else headline


def ranked(doubts: Iterable[Doubt]) -> tuple[Doubt, ...]:
    """Worst first, each once, and bounded."""
    unique = dict.fromkeys(Doubt(it.kind, clip(it.text, TEXT_CHARS), it.paths[:MAX_PATHS]) for it in doubts)
    kept = []
    for kind in KINDS:
        alike = [each for each in unique if each.kind == kind]
        if len(alike) > MAX_OF_A_KIND:
            rest = alike[MAX_OF_A_KIND - 1 :]
            paths = tuple(dict.fromkeys(path for each in rest for path in each.paths))[:MAX_PATHS]
            text = f"More of this kind: {some_of(paths)}" if paths else "There are more of this kind."
            alike[MAX_OF_A_KIND - 1 :] = [Doubt(kind, text, paths)]
        kept += alike
    return tuple(kept)


def lasting(doubts: Iterable[Doubt], approved: bool) -> tuple[Doubt, ...]:
    """Those that later evidence will not replace. Work that was not approved is looked at afresh."""
    if approved:
        return tuple(each for each in doubts if each.kind not in _HOW_THINGS_STAND)
    return tuple(each for each in doubts if each.kind in _EVENTS)
