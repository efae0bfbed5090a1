"""The tools that read files, for the built-in agent and for models that review or judge.

A model reads their docstrings. They raise ValueError or OSError with what it should be told.
"""

import io
import os
import subprocess
import tempfile
import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Annotated

from pydantic import Field

from app.core.files import Files
from app.search_path import trusted_environment

LONGEST_LINE = 2000
MOST_MATCHES = 200
SEARCH_S = 10
LARGEST_SEARCHED = 4 * 2**20
_NOT_SEARCHED = {".git", ".venv", "node_modules"}

Positive = Annotated[int, Field(ge=1)]


class ReadingTools:
    def __init__(self, files: Files) -> None:
        self._files = files

    def read_file(self, path: str, first_line: Positive = 1, lines: Positive = 600) -> str:
        """Read part of a text file, or list a folder. Paths are relative to the workspace."""
        found = self._files.open(path)
        if isinstance(found, list):
            return "\n".join(sorted(found))
        with io.TextIOWrapper(found, encoding="utf-8", errors="replace", newline="") as file:
            text = "".join(
                line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}[The line goes on.]\n"
                for line in islice(file, first_line - 1, first_line - 1 + lines)
            )
            return text + (f"\n[More follows from line {first_line + lines}.]" if file.read(1) else "")

    def search(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match an extended regular expression, in a file or under a folder."""
        with tempfile.TemporaryFile() as joined:
            names, first_lines, complete = self._join(path, joined)
            matches = _grep(pattern, joined)
        found = []
        for number, line in matches:
            index = bisect_right(first_lines, number) - 1
            found.append(f"{names[index]}:{number - first_lines[index] + 1}:{line[:LONGEST_LINE]}")
        if len(matches) == MOST_MATCHES or not complete:
            found.append("[The search stopped early. Narrow the pattern or the path.]")
        return "\n".join(found) or "No match."

    def _join(self, path: str, joined: IO[bytes]) -> tuple[list[str], list[int], bool]:
        """Writes the text files in a row. Returns their names, first lines, and whether that is all."""
        names: list[str] = []
        first_lines, deadline = [1], time.monotonic() + SEARCH_S
        for name, content in self._files.under(path, LARGEST_SEARCHED):
            if time.monotonic() > deadline:
                return names, first_lines, False
            if b"\0" not in content[:8000]:
                content = content.removesuffix(b"\n") + b"\n"
                joined.write(content)
                names.append(name)
                first_lines.append(first_lines[-1] + content.count(b"\n"))
        return names, first_lines, True


class ReviewTools(ReadingTools):
    def __init__(self, new: Files, old: Files) -> None:
        super().__init__(new)
        self._old = ReadingTools(old)

    def read_old_file(self, path: str, first_line: Positive = 1, lines: Positive = 600) -> str:
        """Like read_file, for the files as they were before the work."""
        return self._old.read_file(path, first_line, lines)

    def search_old(self, pattern: str, path: str = ".") -> str:
        """Like search, for the files as they were before the work."""
        return self._old.search(pattern, path)


class DiskFiles:
    """Implements `Files` for a program that the sandbox confines."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def open(self, path: str) -> IO[bytes] | list[str]:
        target = self._root / path
        if target.is_dir():
            return [each.name + "/" * each.is_dir() for each in target.iterdir()]
        if not target.is_file():
            raise ValueError(f"There is no file {path}.")
        return target.open("rb")

    def under(self, path: str, largest: int) -> Iterator[tuple[str, bytes]]:
        for file in self._walk(self._root / path):
            if file.is_file() and file.stat().st_size <= largest and os.access(file, os.R_OK):
                yield os.path.relpath(file, self._root), file.read_bytes()

    def _walk(self, top: Path) -> Iterator[Path]:
        yield top
        for folder, folders, files in os.walk(top):
            folders[:] = sorted(set(folders) - _NOT_SEARCHED)
            yield from (Path(folder, name) for name in sorted(files))


def _grep(pattern: str, text: IO[bytes]) -> list[tuple[int, str]]:
    """In a process of its own, which can be ended: a model's pattern may take for ever."""
    text.seek(0)
    command = ["grep", "-naE", "-m", str(MOST_MATCHES), "-e", pattern]
    try:
        done = subprocess.run(
            command, stdin=text, env=trusted_environment(), capture_output=True, timeout=SEARCH_S
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"The search took over {SEARCH_S} s. Simplify the pattern.") from None
    if done.returncode > 1:
        raise ValueError(done.stderr.decode(errors="replace").strip())
    lines = (line.partition(":") for line in done.stdout.decode(errors="replace").split("\n")[:-1])
    return [(int(number), line) for number, _, line in lines]
