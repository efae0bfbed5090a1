"""A change as a reviewer or judge reads it: file by file, and whole. Only `parts.py` cuts it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from app.core.causes import Reason
from app.core.text import size_of

LEAST_BYTES_A_FILE = 1024  # so that one limit also bounds the number of files
_ROW = re.compile(r"[^\n]{0,199}(?:\n| )|[^\n]{1,200}")

Status = Literal["added", "changed", "deleted", "renamed"]
# Why a file's lines are not shown. Only "too large" keeps the change from being reviewed.
Summary = Literal["lock file", "generated", "binary", "special file", "copy of an ignored file", "too large"]
# By path, a name for the content that a reader has seen. Empty for no file.
Versions = Mapping[str, str]


@dataclass(frozen=True)
class FileChange:
    path: str
    status: Status
    versions: Versions  # what it leaves at its path, and after a rename at the old one
    patch: str = ""
    added: int = 0
    removed: int = 0
    summary: Summary | None = None
    renamed_from: str = ""

    @property
    def outline(self) -> str:
        return f"{self.path} ({self.extent})"

    @property
    def extent(self) -> str:
        status = f"renamed from {self.renamed_from}" if self.renamed_from else self.status
        lines = f", +{self.added} -{self.removed}" if self.added or self.removed else ""
        return f"{status}{lines}{f', not shown: {self.summary}' if self.summary else ''}"

    @property
    def text(self) -> str:
        return self.patch or f"{self.outline}\n"

    @cached_property
    def rows(self) -> list[str]:
        """Its lines, the long ones in several rows, cut after a space. Joined, they give the text."""
        return _ROW.findall(self.text)

    @cached_property
    def key(self) -> str:
        """Equal only for the same change, shown the same way."""
        return hashlib.sha256(repr((self.versions, self.text)).encode()).hexdigest()[:16]


def versions_of(files: Sequence[FileChange]) -> dict[str, str]:
    return {path: version for file in files for path, version in file.versions.items()}


def over_the_limit(files: Sequence[FileChange], max_review_bytes: int) -> Reason | None:
    size = sum(max(LEAST_BYTES_A_FILE, size_of(file.patch)) for file in files)
    if size <= max_review_bytes and not any(file.summary == "too large" for file in files):
        return None
    if len(files) * LEAST_BYTES_A_FILE > max_review_bytes:
        what = f"{len(files):,} files changed, and each counts as at least {LEAST_BYTES_A_FILE:,} bytes"
    else:
        largest = max(files, key=lambda file: (file.summary == "too large", len(file.patch)))
        what = f"the most is in {largest.path}"
    return Reason(
        "too_large",
        f"The change is too large to review: {what}. The limit is {max_review_bytes:,} bytes "
        "(max_review_bytes). Have the agent remove what should not be there, roll back, or raise the limit.",
    )
