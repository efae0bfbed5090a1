"""Small jobs on files and whole folders, and what to say when the disk refuses."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.core.failures import Fault, Outage

LEAST_ROOM_BYTES = 2**20


def full_disk_problem(folder: Path) -> str | None:
    """What to say if the disk that holds a folder has next to no room left."""
    with suppress(OSError):
        disk = os.statvfs(folder)
        no_bytes = disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_ROOM_BYTES
        if no_bytes or (disk.f_files and not disk.f_favail):  # a total of 0 means that there is no limit
            return f"The disk that holds {folder} is full. Free some space on it."
    return None


@contextmanager
def outage_while_full(folder: Path) -> Iterator[None]:
    """A step that fails while this folder's disk is full waits for room, and is tried again."""
    try:
        yield
    except (Fault, OSError) as error:
        if problem := full_disk_problem(folder):
            raise Outage(problem) from error
        raise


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


def write_whole(file: Path, content: bytes) -> None:
    """A reader, a kill or a power cut finds the old content or the new. For one writer at a time."""
    draft = file.with_suffix(".draft")
    draft.write_bytes(content)
    sync(draft)
    draft.replace(file)


def save_json(file: Path, value: object) -> None:
    write_whole(file, json.dumps(value).encode())


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's names, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def disk_usage(folder: Path) -> int:
    """The bytes on disk of all that is in a folder. A file with several names counts once."""
    blocks = {}
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):
                status = os.lstat(f"{parent}/{name}")
                blocks[status.st_dev, status.st_ino] = status.st_blocks
    return sum(blocks.values()) * 512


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
