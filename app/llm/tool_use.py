"""The tools that a model may call while it answers one question, and their limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

MOST_CALLS = 16
LONGEST_RESULT = 30_000


@dataclass(frozen=True, slots=True)
class Toolbox:
    functions: Sequence[Callable[..., str]]  # a model reads their names, parameters and docstrings
    room: int  # bytes, for all their results together
    safe: Callable[[str], str]  # blanks secrets
