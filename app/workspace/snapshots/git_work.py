"""Finds what the user's git wrote while a sandboxed program ran: a pull, a checkout, a reset, a stash.

The program cannot write `.git`, so the reflogs there are the user's word.
"""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from app.core.failures import Fault
from app.disk import read_text
from app.workspace.git.command import git, git_line, git_paths
from app.workspace.git.fast_import import git_mode, quoted
from app.workspace.git.repository import find_repository
from app.workspace.git.users_git import UsersGit
from app.workspace.snapshots.entries import Edit, Entry, same, status_at
from app.workspace.snapshots.merging import merge
from app.workspace.snapshots.store import SnapshotStore

_RESET_SLACK_S = 2
_MAX_REBASED = 8 * 2**20

_Blob = tuple[int, str] | None  # git's mode and object name


class _Move(NamedTuple):
    """Git took the folder from one tree to another."""

    at: int
    kind: str  # the first word in the reflog, or "stash" or "pop"
    old: str | None
    new: str | None


def git_marks(root: Path, nested: Sequence[str]) -> dict[str, Any]:
    """For the folder and each repository in it: the length of HEAD's reflog, and the stashes."""
    marks = {}
    for folder in ("", *(path.removesuffix(".git") for path in nested)):
        if logs := _logs(root / folder):
            with suppress(OSError):
                marks[folder] = [logs[0].stat().st_size, [line[1] for line in _lines(logs[1])]]
    return marks


def without_gits_work(snapshots: SnapshotStore, marks: dict[str, Any], edits: list[Edit]) -> list[Edit]:
    """Drops the edits that git made. One made on top of git's starts from what git wrote."""
    for folder, (length, stashes) in marks.items():
        with suppress(Fault, OSError):  # what cannot be told apart stays the program's, and recoverable
            if moves := _moves(snapshots.root / folder, length, stashes):
                with UsersGit(snapshots.root / folder).safe_filters() as filters:
                    edits = list(_Repository(snapshots, folder, moves, filters).sift(edits))
    return edits


def _logs(folder: Path) -> tuple[Path, Path] | None:
    repository = find_repository(folder)
    if repository is None:
        return None
    own = repository.top / (read_text(repository.top / ".git").removeprefix("gitdir:").strip() or ".git")
    return own / "logs" / "HEAD", repository.common_dir / "logs" / "refs" / "stash"


def _lines(log: Path, start: int = 0) -> list[tuple[str, str, int, str]]:
    """The old and new commit, the time and the first word of each entry."""
    found = []
    with suppress(OSError, ValueError, IndexError), log.open("rb") as file:
        file.seek(start)
        for line in file:
            head, _, message = line.decode(errors="replace").partition("\t")
            old, new, *_, moment, _ = head.split()
            found.append((old, new, int(moment), message.replace(":", " ").partition(" ")[0]))
    return found


def _moves(folder: Path, length: int, stashes: list[str]) -> list[_Move]:
    logs = _logs(folder)
    if logs is None:
        return []
    moves = [
        _Move(at, kind, old if old.strip("0") else None, new)
        for old, new, at, kind in _lines(logs[0], length)
    ]
    now = {new: at for _, new, at, _ in _lines(logs[1])}
    for stash in now.keys() ^ set(stashes):
        base, _, *untracked = git_line("rev-parse", f"{stash}^@", cwd=folder, as_user=True).split()
        for clean, dirty in ((base, stash), *((None, each) for each in untracked)):
            moves.append(
                _Move(now[stash], "stash", dirty, clean)
                if stash in now
                else _Move(2**62, "pop", clean, dirty)
            )
    return sorted(moves, key=lambda move: (move.at, move.kind != "stash"))


class _Repository:
    def __init__(
        self, snapshots: SnapshotStore, folder: str, moves: list[_Move], filters: dict[str, str]
    ) -> None:
        self._filters = filters
        self._snapshots, self._folder, self._cwd = snapshots, folder, snapshots.root / folder
        self._empty = git_line("hash-object", "-t", "tree", os.devnull, cwd=self._cwd, as_user=True)
        self._steps: defaultdict[str, list[tuple[str, _Blob, _Blob]]] = defaultdict(list)
        self._taken: set[tuple[str, _Blob]] = set()  # what git took from the folder, so someone else wrote
        for move in moves:
            for path, old, new in self._differences(move.old, move.new):
                if move.kind == "commit":
                    self._taken.add((path, new))
                    continue
                if move.kind == "stash":
                    self._taken.add((path, old))
                self._steps[path].append((move.kind, old, new))
        # A hard reset also rewrites the files that are alike in both commits.
        self._resets = [
            (move.at, {path: new for path, _, new in self._differences(None, move.new)})
            for move in moves
            if move.kind == "reset"
        ]

    def sift(self, edits: list[Edit]) -> Iterator[Edit]:
        if any(edit.path.endswith(".gitattributes") and edit.after and not edit.after.kept for edit in edits):
            raise Fault("Git could wait for ever on this .gitattributes.")
        wanted = {edit.path: blobs for edit in edits if (blobs := self._written(edit.path))}
        on_disk = self._blobs([edit for edit in edits if edit.path in wanted])
        folders = {path[: end + 1] for path in self._steps for end, it in enumerate(path) if it == "/"}
        for edit in edits:
            if edit.path in wanted:
                blob = on_disk.get(edit.path, (0, "")) if edit.after else None
                if blob in wanted[edit.path] and (edit.path, blob) not in self._taken:
                    continue
                edit = edit._replace(before=self._rebased(edit))
            if not same(edit.before, edit.after) and not (edit.path in folders and len(edit.sides) == 1):
                yield edit

    def _written(self, path: str) -> list[_Blob]:
        """What git may have left at a path."""
        blobs = [new for _, _, new in self._steps.get(path, ())[-1:]]
        for at, files in self._resets:
            status = status_at(self._snapshots.root, path) if path in files else None
            if status and abs(status.st_ctime - at) <= _RESET_SLACK_S:
                blobs.append(files[path])
        return blobs

    def _rebased(self, edit: Edit) -> Entry | None:
        """The earlier side, with git's changes made to it."""
        entry = edit.before
        for kind, old, new in self._steps.get(edit.path, ()):
            # A reset may have moved only HEAD, and a stash that is gone may have been dropped.
            if kind in ("reset", "pop") or edit.size > _MAX_REBASED:
                return edit.before
            if kind == "stash":
                entry = self._entry(edit, new)
                continue
            sides = self._entry(edit, old), self._entry(edit, new)
            entry, clean = merge(self._snapshots, sides[0], entry, sides[1])
            if not clean:
                return edit.before
        return entry

    def _entry(self, edit: Edit, blob: _Blob) -> Entry | None:
        if blob is None:
            return None
        mode, name = blob
        form = ("blob",) if stat.S_ISLNK(mode) else ("--filters", f"--path={self._from_top(edit.path)}")
        content = git("cat-file", *form, name, cwd=self._cwd, as_user=True, config=self._filters)
        like = edit.sides[0]
        if git_mode(like.mode) == mode:
            mode = like.mode
        digest = self._snapshots.contents.put_bytes(content)
        return Entry(mode, len(content), digest, "", True, like.ignored, like.within)

    def _from_top(self, path: str) -> str:
        repository = find_repository(self._cwd)
        return os.path.relpath(self._snapshots.root / path, repository.top if repository else self._cwd)

    def _blobs(self, edits: list[Edit]) -> dict[str, _Blob]:
        """The files on disk, as git would name them."""
        found: dict[str, _Blob] = {}
        files = {}
        for path, _, after in edits:
            if after and stat.S_ISREG(after.mode):
                files[path] = git_mode(after.mode)
            elif after and stat.S_ISLNK(after.mode):
                target = self._snapshots.content(after)
                kind = "sha1" if len(self._empty) == 40 else "sha256"
                found[path] = (
                    stat.S_IFLNK,
                    hashlib.new(kind, b"blob %d\0%s" % (len(target), target)).hexdigest(),
                )
        feed = (quoted(f"{self._snapshots.root}/{path}") + b"\n" for path in files)
        # A file whose filter may not run is named as it is, which is right unless the checkout changed it.
        config = self._filters | {key: "false" for key in self._filters if key.endswith(".required")}
        output = git("hash-object", "--stdin-paths", cwd=self._cwd, feed=feed, as_user=True, config=config)
        names = output.decode().split()
        return found | {path: (files[path], name) for path, name in zip(files, names, strict=True)}

    def _differences(self, old: str | None, new: str | None) -> Iterator[tuple[str, _Blob, _Blob]]:
        trees = (old or self._empty, new or self._empty)
        fields = git_paths("diff-tree", "-r", "--relative", "--no-renames", *trees, cwd=self._cwd)
        for line, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_name, new_name, _ = line[1:].split()
            yield self._folder + path, _blob(old_mode, old_name), _blob(new_mode, new_name)


def _blob(mode: str, name: str) -> _Blob:
    return (int(mode, 8), name) if int(mode, 8) else None
