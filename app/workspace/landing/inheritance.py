"""Brings a parent's files into a subgoal's clone, from the snapshot store that they share.

No program of the subgoal's is alive meanwhile, so they join its baseline, as a user's edits do.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from app.disk import remove_folder, save_json
from app.workspace.git.sensitive_paths import hook_folders
from app.workspace.layout import Layout
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, Entry, read_now, same, status_at
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.listings import walk
from app.workspace.snapshots.store import SnapshotStore, open_store
from app.workspace.snapshots.sweep import sweep

type Files = dict[str, Entry]


class Inheritance:
    def __init__(self, layout: Layout) -> None:
        assert layout.options.parent_id
        self._work = layout.work
        self._parents_snapshots = replace(layout, session_id=layout.options.parent_id).snapshots
        self._list = layout.state / "inherited.json"

    @property
    def has_begun(self) -> bool:
        return self._list.exists()

    def files(self) -> Files:
        """The parent's, as the clone last got them."""
        return {path: Entry(*fields) for path, fields in json.loads(self._list.read_text()).items()}

    def news(self) -> set[str]:
        """The paths at which the parent's last snapshot differs from those."""
        with open_store(self._parents_snapshots) as parent:
            return _differing(self.files(), shown_files(parent))

    def hooks(self) -> tuple[str, ...]:
        """The folders of git hooks among the parent's files, each with a slash at its end."""
        with open_store(self._parents_snapshots) as parent:
            root = parent.root.resolve()
        folders = (each.resolve() for each in hook_folders(root))
        return tuple(f"{each.relative_to(root)}/" for each in folders if each.is_relative_to(root))

    def begin(self, checked_out: Iterable[str]) -> None:
        self._take(dict.fromkeys(checked_out, Entry(0)))

    def take_news(self) -> None:
        self._take(self.files())

    def _take(self, had: Files) -> None:
        """Safe to repeat: the list is written last."""
        with open_store(self._parents_snapshots) as parent:
            files, made = shown_files(parent), []
            for path in sorted(_differing(had, files), key=lambda path: (path in files, path)):
                edit = Edit(path, read_now(self._work, path, None, digest_of), files.get(path))
                if not same(edit.before, edit.after) and (edit.after is None or edit.after.kept):
                    self._write(parent, edit)
                    made.append(edit)
        sweep(self._work, made)
        save_json(self._list, files)

    def _write(self, parent: SnapshotStore, edit: Edit) -> None:
        """Through no link. What is in the way is ignored, and the subgoal's snapshots have it."""
        target = self._work / edit.path
        if status_at(self._work, edit.path):
            _remove(target)
        if edit.after:
            for folder in (self._work / each for each in lineage(edit.path)[:-1]):
                if folder.is_symlink() or not folder.is_dir():
                    folder.unlink(missing_ok=True)
                    folder.mkdir()
            parent.copy(edit.after, target)
        else:
            for above in target.relative_to(self._work).parents[:-1]:
                if os.listdir(self._work / above):
                    break
                (self._work / above).rmdir()


def shown_files(snapshots: SnapshotStore) -> Files:
    """Those of the last snapshot that are neither ignored nor a check's litter."""
    found = walk(snapshots.contents, snapshots.state.snapshot.top, lambda folder: bool(folder.fingerprint))
    return {
        path: portable(entry)
        for path, entry in found
        if not (entry.is_plain_folder or entry.ignored or entry.litter or is_gits(path))
    }


def is_gits(path: str) -> bool:
    """A nested repository, or the file that leads to one. Each folder has its own."""
    return ".git" in path.lower().split("/")


def portable(entry: Entry) -> Entry:
    return Entry(entry.mode, entry.size, entry.digest, kept=entry.kept)


def _differing(one: Files, other: Files) -> set[str]:
    return {path for path in one.keys() | other.keys() if not same(one.get(path), other.get(path))}


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        remove_folder(path)
    else:
        path.unlink()
