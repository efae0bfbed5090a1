"""Tells a reply's own lines from those that it quotes in a fenced block."""

import re
from collections.abc import Iterable, Iterator


def unquoted_lines(lines: Iterable[str], pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Each with its index. `pattern` matches a whole fence line, as two groups: the fence and the rest."""
    open_fence = ""
    for index, line in enumerate(lines):
        fence = pattern.fullmatch(line)
        if open_fence:
            if fence and fence[1].startswith(open_fence) and not fence[2].strip():
                open_fence = ""
        elif fence:
            open_fence = fence[1]
        else:
            yield index, line
