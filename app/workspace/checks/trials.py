"""Lets a check see other versions of some files, in a view of the workspace that is thrown away."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from app.core.failures import Fault
from app.disk import disk_errors, remove_folder
from app.workspace.checks.work import Replacements
from app.workspace.launch import Launch
from app.workspace.snapshots.entries import status_at
from app.workspace.snapshots.store import SnapshotStore

# It runs inside the sandbox. The session's PATH may lead into the workspace, so it uses the system's.
_SWAP = """set -e
(PATH=/usr/bin:/bin; xargs -0 rm -rf -- <"$1/replaced"; cp -dR --preserve=mode,timestamps "$1/files/." .)
shift; exec "$@"
"""


@contextmanager
def staged(snapshots: SnapshotStore, replacements: Replacements, scratch: Path) -> Iterator[Path]:
    """A folder that holds the replacements. Raises Fault if one of them was not kept."""
    with disk_errors("prepare a trial run"):
        scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
    try:
        with disk_errors("prepare a trial run"):
            _fill(folder, snapshots, replacements)
        yield folder
    finally:
        remove_folder(folder)


def in_trial(launch: Launch, stage: Path) -> Launch:
    argv = ["/bin/sh", "-c", _SWAP, "sh", str(stage), *launch.argv]
    return replace(launch, argv=argv, readable=[*launch.readable, stage], throwaway=True)


def _fill(folder: Path, snapshots: SnapshotStore, replacements: Replacements) -> None:
    (folder / "files").mkdir()
    (folder / "replaced").write_bytes(b"".join(os.fsencode(path) + b"\0" for path in sorted(replacements)))
    for path, content in replacements.items():
        if content is None:
            continue
        target = folder / "files" / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            target.write_bytes(content)
        elif content.restorable:
            snapshots.copy(content, target)
        else:
            raise Fault(f"No snapshot holds {path}.")
        # Caches and builds go by dates, Python's by whole seconds: it must look newer than what it replaces.
        present = status_at(snapshots.root, path)
        date = max(time.time(), present.st_mtime + 1 if present else 0)
        os.utime(target, (date, date), follow_symlinks=False)
