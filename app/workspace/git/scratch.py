"""Compares two sets of files, in an empty repository that no agent has touched."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from app.workspace.git import fast_import
from app.workspace.git.command import git

_CONFIG = (
    "[core]\nbare = true\nfsync = none\nquotePath = false\n"
    "[pack]\ncompression = 0\n[fastimport]\nunpackLimit = 0\n"
)


class FileContent(NamedTuple):
    path: str
    mode: int
    content: bytes


class FilePatch(NamedTuple):
    path: str
    renamed_from: str
    patch: bytes


class Comparison:
    def __init__(self, repository: Path) -> None:
        self._repository = repository

    def patches(self, *options: str) -> list[FilePatch]:
        output = _git(
            self._repository, "diff-tree", "-r", "-z", "--raw", "-p", *options, "refs/before", "refs/after"
        )
        listing, _, patch = output.partition(b"\0\0")
        fields = iter(os.fsdecode(listing).split("\0") if listing else ())
        sections = iter(re.split(rb"^(?=diff --git )", patch, flags=re.MULTILINE)[1:])
        found = []
        for record in fields:
            status = record.split()[-1][0]
            renamed_from = next(fields) if status == "R" else ""
            # A file that became a link, or the reverse, is one deletion and one addition.
            found.append(
                FilePatch(next(fields), renamed_from, b"".join(islice(sections, 1 + (status == "T"))))
            )
        return found


@contextmanager
def compared(before: Iterable[FileContent], after: Iterable[FileContent]) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        repository = Path(name)
        for folder in ("objects", "refs"):
            (repository / folder).mkdir()
        (repository / "HEAD").write_text("ref: refs/heads/none\n")
        (repository / "config").write_text(_CONFIG)
        trees = chain(_tree("refs/before", before), _tree("refs/after", after))
        _git(repository, "fast-import", "--quiet", "--date-format=now", "--depth=0", feed=trees)
        yield Comparison(repository)


def _tree(ref: str, files: Iterable[FileContent]) -> Iterator[bytes]:
    yield from fast_import.commit(ref)
    for file in files:
        yield from fast_import.write(*file)


def _git(repository: Path, *arguments: str, feed: Iterable[bytes] = ()) -> bytes:
    return git(*arguments, cwd=repository, env={"GIT_DIR": str(repository)}, feed=feed)
