"""A folder's files, as the tools that read them need them."""

from collections.abc import Iterator
from typing import IO, Protocol


class Files(Protocol):
    """Paths are relative to the workspace. Calls raise ValueError or OSError with the cause."""

    def open(self, path: str) -> IO[bytes] | list[str]:
        """A file's content, or a folder's names. A folder's name ends in a slash."""

    def under(self, path: str, largest: int) -> Iterator[tuple[str, bytes]]:
        """The path and content of each file at or under a path, but for those over `largest` bytes."""
