"""The two snapshots around a program: the one that finds the user's edits, and the one that finds its own."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from threading import Event

from app.processes.life import alive_until
from app.workspace.checks import protection
from app.workspace.snapshots.aftermath import made_until
from app.workspace.snapshots.companions import unchanged_companions
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, Entry, same
from app.workspace.snapshots.git_work import without_gits_work
from app.workspace.snapshots.globs import is_dropping
from app.workspace.snapshots.ignoring import outer_rules
from app.workspace.snapshots.listings import Tree, walk, without_litter_marks
from app.workspace.snapshots.scan import OnProgress, Scan, tracked_paths
from app.workspace.snapshots.state import Snapshot
from app.workspace.snapshots.store import SnapshotStore
from app.workspace.snapshots.sweep import sweep

_EXAMPLES_PER_DISPOSABLE_FOLDER = 20
_EXAMPLES_PER_CHECK = 20
_MAX_BLANK = 64


def life_file(session: Path, name: str) -> Path:
    return session / f"life-{name}"


def snapshot_users_edits(
    snapshots: SnapshotStore,
    stop: Event,
    on_progress: OnProgress | None = None,
    restored: Mapping[str, Entry | None] | None = None,
) -> None:
    """No program has been alive since the last snapshot. The caller saves."""
    state, root = snapshots.state, snapshots.root
    first = state.snapshot.top is None
    afresh = _start_from_shared(snapshots) if first else state.due == "afresh"
    snapshot, edits = state.snapshot, []
    while True:
        if afresh and not first:
            snapshot.outer_rules = outer_rules(root)
        scan = Scan(snapshots, protection.protected_globs(state), "user", afresh, restored)
        scan.take(stop, on_progress)
        linked = len(snapshot.linked)
        protection.follow_links(state, root, scan.links)
        snapshot.top, snapshot.scanned, state.due = scan.top, scan.started, "whole" if scan.room_freed else ""
        _learn(snapshots, scan, scan.edits, scan.private)
        edits += scan.edits
        rules = (each for each in scan.edits if each.path.endswith(".gitignore"))
        afresh = len(snapshot.linked) > linked or (
            not afresh and any(first or not it.ignored for it in rules)
        )
        if not (afresh or state.due):
            break
    protection.reconsider(state, root)
    if first:
        snapshots.contents.share(root, json.dumps(vars(snapshot)))
    else:
        planned = restored or {}
        _count(
            snapshots, (it for it in edits if not (it.path in planned and same(planned[it.path], it.after)))
        )


def snapshot_programs_edits(snapshots: SnapshotStore, just_ended: bool) -> None:
    """Record and save what the state's program wrote.

    Unless it has `just_ended`, the user may have written since.
    """
    state, root = snapshots.state, snapshots.root
    program = state.program
    if program is None:
        return
    life, by_check = life_file(snapshots.session, program.name), program.author == "check"
    scan = Scan(snapshots, protection.protected_globs(state), "check" if by_check else "run").take(Event())
    edits = scan.edits
    if not just_ended:
        ended_ns = alive_until(life, program.started_ns, program.grace_ns)
        edits = made_until(root, edits, program.started_ns, ended_ns)
    edits = without_gits_work(snapshots, program.git_marks, edits)
    state.snapshot.top, state.snapshot.scanned, state.program = scan.top, scan.started, None
    if scan.room_freed:
        state.due = state.due or "whole"
    _note_users_share(snapshots, scan, edits)
    files = [edit for edit in edits if not edit.is_folder]
    if by_check:
        changed = sorted(protection.protected_among(state, files))[:_EXAMPLES_PER_CHECK]
        protection.follow_check(state, files)
        state.changed_by_checks |= dict.fromkeys(changed, state.turn)
        files = [edit for edit in files if not edit.disposable]
    else:
        files = sweep(root, files)
        protection.blame(state, files)
    folders = [edit for edit in edits if edit.is_folder and not edit.disposable]
    companions = unchanged_companions(files, Tree(snapshots.contents, scan.top)) if files else []
    snapshots.save(program.author, [*_worth_recording(files), *folders, *companions])
    life.unlink(missing_ok=True)


def _start_from_shared(snapshots: SnapshotStore) -> bool:
    """Begin with what the folder's latest session found. Returns whether each path must be judged anew."""
    state, root = snapshots.state, snapshots.root
    rules = outer_rules(root)
    decisive = json.dumps([rules, state.protect, state.room, tracked_paths(root)])
    basis, shared = digest_of(decisive.encode()), snapshots.contents.latest(root)
    snapshot = state.snapshot = Snapshot.load(json.loads(shared or "{}"))
    afresh = snapshot.basis != basis or bool(snapshot.linked)
    snapshot.basis, snapshot.outer_rules, snapshot.linked = basis, rules, []
    return afresh


def _note_users_share(snapshots: SnapshotStore, scan: Scan, own: list[Edit]) -> None:
    """The scan took every edit for the program's. Make up for that where it was not."""
    befores = {edit.path: edit.before for edit in own}
    users = [edit for edit in scan.edits if edit.path not in befores]
    _count(snapshots, (it for it in scan.edits if it.path not in befores or befores[it.path] != it.before))
    _learn(
        snapshots, scan, users, {it.path: scan.private[it.path] for it in users if it.path in scan.private}
    )
    if any(edit.path.endswith(".gitignore") and not edit.ignored for edit in users):
        snapshots.state.due = "afresh"
    if mistaken := [edit.path for edit in users if edit.after and edit.after.litter]:
        snapshots.state.snapshot.top = without_litter_marks(snapshots.contents, scan.top, mistaken)


def _count(snapshots: SnapshotStore, users_edits: Iterable[Edit]) -> None:
    if any(not (edit.is_folder or (edit.ignored and is_dropping(edit.path))) for edit in users_edits):
        snapshots.state.user_revision += 1


def _learn(snapshots: SnapshotStore, scan: Scan, edits: list[Edit], private: dict[str, Entry]) -> None:
    """Note the user's repositories, and know their ignored files' content again under any other name.

    What is public already, as `.env.example` is when `.env` is copied from it, becomes no secret.
    """
    snapshot = snapshots.state.snapshot
    nested = {edit.path for edit in edits if edit.path.endswith("/.git") and not edit.disposable}
    snapshot.repositories = sorted(nested.union(snapshot.repositories))
    for edit in edits:
        snapshot.secrets.pop(edit.path, None)
    filled = {
        path: entry.digest
        for path, entry in private.items()
        if entry.size > _MAX_BLANK or snapshots.content(entry).strip()
    }
    if filled:
        files = walk(snapshots.contents, scan.top, lambda folder: bool(folder.fingerprint))
        public = {entry.digest for _, entry in files if not entry.ignored}
        snapshot.secrets |= {path: digest for path, digest in filled.items() if digest not in public}


def _worth_recording(edits: Iterable[Edit]) -> Iterator[Edit]:
    seen: Counter[str] = Counter()
    for edit in sorted(edits):
        seen[edit.bulk_folder] += 1
        may_name_plugin = edit.path.endswith(".dist-info/entry_points.txt")
        if (
            not edit.bulk_folder
            or may_name_plugin
            or seen[edit.bulk_folder] <= _EXAMPLES_PER_DISPOSABLE_FOLDER
        ):
            yield edit
