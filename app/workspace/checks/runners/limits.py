"""Bounds on what is read from a check's reports, all of which the code under test could have written."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from app.core.test_results import Status, TestResult
from app.core.text import clean, clip
from app.workspace.checks.shell import without_colour

MAX_BYTES = 64 * 2**20
MAX_FILES = 10_000
MAX_TESTS = 250_000
MESSAGE_LENGTH = 2_000
_NAME_LENGTH = 1_000


class Unreadable(Exception):
    """Its text says why, as the end of a sentence about the report."""


class Allowance:
    """What all the reports of one run may still use."""

    def __init__(self) -> None:
        self._bytes, self._files, self._tests = MAX_BYTES, MAX_FILES, MAX_TESTS

    def files(self, top: Path) -> Iterator[Path]:
        """All below a folder that is not itself a folder. No link is followed."""
        pending = [top]
        while pending:
            path = pending.pop()
            if not stat.S_ISDIR(path.lstat().st_mode):
                yield path
                continue
            found = []
            with os.scandir(path) as entries:
                for entry in entries:
                    self._files -= 1
                    if self._files < 0:
                        raise Unreadable(f"there are more than {MAX_FILES:,} files")
                    found.append(Path(entry.path))
            pending += sorted(found, reverse=True)

    def read(self, path: Path) -> bytes:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                raise Unreadable("it is not a plain file")
            if found.st_size > self._bytes:
                raise Unreadable(f"the reports are larger than {MAX_BYTES // 2**20} MiB")
            self._bytes -= found.st_size
            return file.read(found.st_size)

    def test(self, file: str, name: str, status: Status, message: str) -> TestResult:
        self._tests -= 1
        if self._tests < 0:
            raise Unreadable(f"there are more than {MAX_TESTS:,} tests")
        if file.startswith("/") or ".." in file.split("/") or len(file) > _NAME_LENGTH:
            file = ""
        message = clean(clip(without_colour(message).strip(), MESSAGE_LENGTH)) if status == "failed" else ""
        return TestResult(clean(file), clean(clip(name, _NAME_LENGTH)), status, message)


def numbered(tests: Iterable[TestResult]) -> tuple[TestResult, ...]:
    """Tell apart the tests that share a file and a name, so that a pass cannot cover a failure."""
    taken: set[tuple[str, str]] = set()
    repeats: Counter[tuple[str, str]] = Counter()
    unique = []
    for test in tests:
        key = first = (test.file, test.name)
        while test.name and key in taken:
            repeats[first] += 1
            key = (test.file, f"{test.name} #{repeats[first] + 1}")
        if key not in taken:
            taken.add(key)
            unique.append(test if key is first else replace(test, name=key[1]))
        elif test.status == "failed":  # a file that failed to load, and was listed before
            repeats[first] += 1
            unique.append(replace(test, name=f"#{repeats[first] + 1}"))
    return tuple(unique)
