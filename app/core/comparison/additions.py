"""Tells an edit that only adds tests to a file from one that could change what its old tests do."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

_MAX_LINES_COMPARED = 20_000
_COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*|$)")
_IMPORT = re.compile(
    r"""^(?:from\s+(?P<python>\S+)\s+import\s+(?P<python_names>\([^)]*\)|.*)
    |(?:import|const|let|var)\s+(?P<js_names>[\w\s,*]*(?:\{[^}]*\})?\s*)
        (?:from\s*|=\s*require\()['"](?P<js>[^'"]+)['"].*
    |import\s+(?P<plain>\([^)]*\)|[\w.].*|"[^"]*")
    |[ ]*use\s+(?P<rust>[^;]*);)""",
    re.MULTILINE | re.VERBOSE,
)
_DEFINITION = re.compile(
    r"\s*(?:export |pub |async )*"
    r"(?:(?:def|class|func|fn|function|const|let|var|type|struct|mod) +(\w+)|(\w+) *=[^=])"
)
_TEST_CALL = re.compile(r"\s*(?:it|test|describe)(?!\.only)(?:\.\w+)*[(`]")
_DECORATOR = re.compile(r"\s*(@|#\[)")
_CLOSER = re.compile(r"\s*[)\]}`]")
_RUNS_BY_ITSELF = re.compile(
    r"(?i:set_?up|tear_?down)\w*|pytest_\w+|pytestmark|collect_ignore\w*|load_tests|TestMain|init|run|__\w+__"
)


def merely_adds(old: str, new: str) -> bool:
    """Whether `new` is `old` with more imports and whole new definitions. If in doubt, it is not."""
    old_imports, new_imports = _imports(old), _imports(new)
    known = set(re.findall(r"\w+", old))
    rebound = {name for origin, name in new_imports - old_imports if origin} & {
        name for _, name in old_imports
    }
    if rebound or old_imports - new_imports or new.count("autouse") > old.count("autouse"):
        return False
    before, after = _code(old), _code(new)
    # Most edits are in one place, and what is around it needs no search.
    start = next((at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), len(before))
    if len(before) + len(after) - 2 * start > _MAX_LINES_COMPARED or len(after) < len(before):
        return False
    for tag, _, _, first, last in SequenceMatcher(None, before[start:], after[start:]).get_opcodes():
        if tag != "equal" and not (tag == "insert" and _is_whole(after, start + first, start + last, known)):
            return False
    return True


def _imports(text: str) -> set[tuple[str, str]]:
    """Each imported name, with where it comes from."""
    return {
        (found["python"] or found["js"] or "", name)
        for found in _IMPORT.finditer(text)
        for name in re.findall(
            r"\w+", found["python_names"] or found["js_names"] or found["plain"] or found["rust"] or ""
        )
        if name != "as"
    }


def _code(text: str) -> list[str]:
    lines = _IMPORT.sub("", text.lstrip("\ufeff")).splitlines()
    return [line.rstrip() for line in lines if not _COMMENT.match(line)]


def _is_whole(lines: Sequence[str], first: int, last: int, known: set[str]) -> bool:
    """An insertion that begins as it ends could equally have been made a line earlier or later."""
    while first and lines[first - 1] == lines[last - 1]:
        first, last = first - 1, last - 1
    while not _only_defines(lines, first, last, known):
        if last == len(lines) or lines[first] != lines[last]:
            return False
        first, last = first + 1, last + 1
    return True


def _only_defines(lines: Sequence[str], first: int, last: int, known: set[str]) -> bool:
    depth = _indent(lines[first])
    splits_a_block = last < len(lines) and _indent(lines[last]) > depth
    takes_a_decorator = (
        first > 0 and _DECORATOR.match(lines[first - 1]) and _indent(lines[first - 1]) == depth
    )
    if splits_a_block or takes_a_decorator or _CLOSER.match(lines[first]):
        return False
    heads = [line for line in _outside_strings(lines[first:last]) if _indent(line) <= depth]
    heads = [line for line in heads if not (_CLOSER.match(line) and _indent(line) == depth)]
    if not heads or _DECORATOR.match(heads[-1]):
        return False
    return all(_indent(line) == depth and _is_new_definition(line, known) for line in heads)


def _is_new_definition(line: str, known: set[str]) -> bool:
    if defined := _DEFINITION.match(line):
        name = defined[1] or defined[2]
        return name not in known and not _RUNS_BY_ITSELF.fullmatch(name)
    return bool(_TEST_CALL.match(line) or _DECORATOR.match(line))


def _outside_strings(lines: Sequence[str]) -> list[str]:
    """The lines that do not start inside a string of several lines, where indentation means nothing."""
    kept, inside = [], False
    for line in lines:
        if not inside:
            kept.append(line)
        inside ^= len(re.findall("\"\"\"|'''|`", line)) % 2 == 1
    return kept


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
