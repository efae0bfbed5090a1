"""Tests that are written inside a source file, and so cannot be put back without undoing the work."""

import re

from app.core.comparison.additions import merely_adds

# Each runs from its first line to the next that ends a statement at the same depth.
_BLOCK_START = re.compile(r"(\s*)(?:#\[cfg\(test\)\]|#\[(?:\w+::)?test\b|if \(import\.meta\.vitest\b)")
_RUST_DOC = re.compile(r"^[ \t]*//[/!](.*)", re.MULTILINE)
_FENCED = re.compile(r"```.*?```", re.DOTALL)
_PYTHON_EXAMPLE = re.compile(r"""^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|>>> |"{3}|'{3})).*)*""", re.MULTILINE)


def keeps_embedded_tests(old: str, new: str) -> bool:
    """Whether Rust's inline tests, vitest's in-source tests and doctests were at most added to."""
    before = _blocks(old)
    return _examples(old) <= _examples(new) and (not before or merely_adds(before, _blocks(new)))


def _blocks(text: str) -> str:
    kept: list[str] = []
    end = None
    for line in text.splitlines():
        if end is None and (start := _BLOCK_START.match(line)):
            end = re.compile(rf"{start[1]}(?:\}}|[^\s/].*[;}}]\s*$)")
        if end:
            kept.append(line)
            end = None if end.match(line) else end
    return "\n".join(kept)


def _examples(text: str) -> set[str]:
    text = text.replace("\r\n", "\n")
    found = (*_FENCED.findall("\n".join(_RUST_DOC.findall(text))), *_PYTHON_EXAMPLE.findall(text))
    return {" ".join(example.split()) for example in found}
