"""Small jobs on files and whole folders, and what to say when the disk refuses."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.core.failures import Fault


@contextmanager
def disk_errors(doing: str) -> Iterator[None]:
    """A full disk or a missing permission becomes a Fault that names it. Also a decorator."""
    try:
        yield
    except OSError as error:
        raise Fault(f"Cannot {doing}: {error}") from error


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """An empty folder that takes its name only once it is complete. Of two makers, the first wins."""
    draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder.parent))
    try:
        yield draft
        if not folder.exists():
            draft.rename(folder)
    finally:
        remove_folder(draft)


def read_text(file: Path) -> str:
    """The start of a file of settings. Empty unless it is a plain file that can be read."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                return os.fsdecode(opened.read(2**20))
    return ""


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # some tools, such as Go, make their folders read-only
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder)
