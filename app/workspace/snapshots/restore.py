"""Carries a rollback out. Its steps are on the record first, so a kill at any point loses nothing."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from app.disk import remove_folder, sync
from app.failpoints import failpoint
from app.workspace.checks import protection
from app.workspace.snapshots.companions import database_of, family_of, unchanged_companions
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, Entry, read_now, same, status_at
from app.workspace.snapshots.globs import is_dropping
from app.workspace.snapshots.listings import Tree
from app.workspace.snapshots.snapshotting import snapshot_users_edits
from app.workspace.snapshots.store import SnapshotStore
from app.workspace.snapshots.sweep import sweep

_BEGUN = "rollback-begun"  # in the session's folder: the files that the rollback has started to replace


def record_plan(snapshots: SnapshotStore, steps: Sequence[Edit]) -> None:
    """After this, all that the steps displace is on disk."""
    (snapshots.session / _BEGUN).write_bytes(b"")
    snapshots.state.restoring = True
    snapshots.save("planned", steps)
    failpoint("rollback.planned")


def apply_rollback(snapshots: SnapshotStore, steps: Sequence[Edit]) -> dict[str, str]:
    """Returns the paths that could not be written, each with the cause."""
    root, failed = snapshots.root, dict[str, str]()
    folders = sorted(step for step in steps if step.is_folder)
    families = _families(steps)

    @contextmanager
    def attempt(*some: Edit) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            failed.update(dict.fromkeys((step.path for step in some), error.strerror or str(error)))

    def swap(family: list[Edit]) -> None:
        with attempt(*family):
            if not _swap(snapshots, family):
                failed.update(dict.fromkeys((step.path for step in family), "it changed during the rollback"))

    for step in folders:
        if step.before and step.before.mode & stat.S_IRWXU != stat.S_IRWXU:
            with attempt(step):
                (root / step.path).chmod(stat.S_IMODE(step.before.mode) | stat.S_IRWXU)
    for family in families:
        if not any(step.after for step in family):
            swap(family)
    for step in reversed(folders):
        if not step.after:
            with attempt(step):
                _remove_emptied(root, step.path)
    for step in folders:
        if not step.before:
            with attempt(step):
                (root / step.path).mkdir(0o700)
                failpoint("rollback.made_folder")
    for family in families:
        if any(step.after for step in family):
            swap(family)
    conclude_rollback(snapshots)
    return failed


def conclude_rollback(snapshots: SnapshotStore) -> None:
    """Record and save those of the planned steps that were made, also after a kill."""
    state, root = snapshots.state, snapshots.root
    rows = snapshots.record.all_rows(state.turn, state.turn)
    steps = [row.edit for row in rows if row.author == "planned"]
    for family in _families(steps):
        with suppress(OSError):
            _finish_swap(snapshots, family)
    for step in sorted((step for step in steps if step.is_folder), reverse=True):
        if step.after and _now(root, step):
            with suppress(OSError):
                (root / step.path).chmod(stat.S_IMODE(step.after.mode))
    made = _made(snapshots, steps)
    files = [step for step in made if not step.is_folder]
    sweep(root, files)
    protection.follow_rollback(state, files, snapshots.rows)
    snapshot_users_edits(snapshots, Event(), restored={step.path: step.after for step in made})
    companions = unchanged_companions(files, Tree(snapshots.contents, state.snapshot.top))
    state.restoring = False
    snapshots.save("rollback", [*made, *companions])


def _made(snapshots: SnapshotStore, steps: Sequence[Edit]) -> list[Edit]:
    """A file that differs from both sides was edited after a kill. It counts if its step had begun."""
    log = snapshots.session / _BEGUN
    log.touch()  # a power cut may have taken it
    begun = set(os.fsdecode(log.read_bytes()).split("\0"))
    pairs = ((step, _now(snapshots.root, step)) for step in steps)
    return [
        step
        for step, now in pairs
        if not same(now, step.before) and (step.path in begun or same(now, step.after))
    ]


def _families(steps: Sequence[Edit]) -> list[list[Edit]]:
    """The steps for files, with a database's before those of its journals."""
    by_database = defaultdict(list)
    for step in sorted(step for step in steps if not step.is_folder):
        by_database[database_of(step.path)].append(step)
    return list(by_database.values())


def _now(root: Path, step: Edit) -> Entry | None:
    return read_now(root, step.path, step.before, digest_of)


def _draft(root: Path, step: Edit) -> Path:
    return (root / step.path).with_name(f".autopilot-restoring-{family_of(step.path).index(step.path)}")


def _swap(snapshots: SnapshotStore, family: list[Edit]) -> bool:
    """False, with nothing written, if a file is no longer the one that was kept."""
    root = snapshots.root
    try:
        for step in family:
            if step.after:
                _draft(root, step).unlink(missing_ok=True)
                snapshots.copy(step.after, _draft(root, step))
                if stat.S_ISREG(step.after.mode) and step.after.mode & stat.S_IRUSR:
                    sync(_draft(root, step))
                failpoint("rollback.drafted")
        if not all(same(_now(root, step), step.before) for step in family):
            return False
        with (snapshots.session / _BEGUN).open("ab") as log:
            log.writelines(os.fsencode(step.path) + b"\0" for step in family)
        # At no moment does a database lie beside another version's journal.
        for step in reversed(family):
            if step.before and (step is not family[0] or not step.after):
                (root / step.path).unlink()
                failpoint("rollback.removed")
        for step in family:
            if step.after:
                _draft(root, step).replace(root / step.path)
                failpoint("rollback.replaced")
        return True
    finally:
        _remove_drafts(root, family)


def _finish_swap(snapshots: SnapshotStore, family: list[Edit]) -> None:
    """A database that a kill left half restored is restored whole, unless somebody has used it since."""
    root = snapshots.root
    _remove_drafts(root, family)
    if len(family) == 1:
        return
    pairs = [(step, _now(root, step)) for step in family]
    begun = any(not same(now, step.before) for step, now in pairs)
    if begun and all(not now or same(now, step.before) or same(now, step.after) for step, now in pairs):
        _swap(snapshots, [step._replace(before=now) for step, now in pairs if not same(now, step.after)])


def _remove_drafts(root: Path, family: list[Edit]) -> None:
    for draft in (_draft(root, step) for step in family if step.after):
        if status_at(root, str(draft.relative_to(root))):
            draft.unlink()


def _remove_emptied(root: Path, folder: str) -> None:
    for child in (root / folder).iterdir():
        if child.is_dir() and not child.is_symlink():
            if is_dropping(f"{folder}{child.name}/x.pyc"):
                remove_folder(child)
        elif is_dropping(folder + child.name):
            child.unlink()
    (root / folder).rmdir()
