"""What one clone's setup has downloaded, kept for the project's next clones.

A cache is shared only as it was before any agent ran, and each session gets a copy of its own.
"""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.disk import drafted, remove_folder
from app.workspace.git.clone import Clone
from app.workspace.layout import Layout
from app.workspace.snapshots.generated import LOCK_FILE

_KEPT_S = 7 * 24 * 3600


@contextmanager
def shared_cache(layout: Layout) -> Iterator[None]:
    """Around a clone's first setup. If sharing fails, that costs only time."""
    options, own = layout.options, layout.caches / "check"
    # What was downloaded with one session's tokens goes to no session that lacks them.
    # A subgoal's setup runs code that an agent wrote, so its cache stays in its family.
    terms = (options.workspace, options.setup, sorted(options.env.items()), options.allow, options.parent_id)
    project = _digest(ascii(terms).encode())
    shared = layout.settings.home / "caches" / f"{project}-{_lock_files(layout)}"
    if not own.exists():
        with suppress(OSError):
            os.utime(shared)
            _copy(shared, own)
    yield
    if own.exists() and not shared.exists() and not layout.snapshots.exists():
        with suppress(OSError):
            _copy(own, shared)
            os.utime(shared)
            _drop_outdated(shared, project)


def _drop_outdated(latest: Path, project: str) -> None:
    for other in set(latest.parent.iterdir()) - {latest}:
        if other.name.startswith(project) or time.time() - other.stat().st_mtime > _KEPT_S:
            # Renamed first, so that a copy which is being taken fails, and is not left half made.
            remove_folder(other.rename(other.with_name(f"draft-{secrets.token_hex(8)}")))


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    with drafted(target) as draft:
        shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True)


def _lock_files(layout: Layout) -> str:
    files = (layout.work / path for path in sorted(Clone(layout).committed_files()) if LOCK_FILE.search(path))
    return _digest(b"".join(each.read_bytes() for each in files if each.is_file(follow_symlinks=False)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
