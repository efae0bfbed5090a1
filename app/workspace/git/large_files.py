"""Git LFS in a clone. The service converts the files itself, since no filter may run on an agent's."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from app.disk import save_json
from app.workspace.git.command import git, git_line, users_path
from app.workspace.git.copies import link_or_copy
from app.workspace.git.fast_import import git_mode
from app.workspace.snapshots.entries import trusted_stamp

FILTER = "lfs"
_VERSION = b"version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(re.escape(_VERSION) + rb"oid sha256:([0-9a-f]{64})\nsize \d+\n")
_LONGEST_POINTER = 1024
_OBJECTS = "[0-9a-f][0-9a-f]/[0-9a-f][0-9a-f]/[0-9a-f]*"


class LargeFiles:
    """The store keeps the content that the user's repository lacks."""

    def __init__(self, store: Path, source: Path | None) -> None:
        self._store, self._source = store, source
        self._own = store / "lfs" / "objects"
        self._known = store / "pointers.json"  # spares reading unchanged files again

    def any_kept(self) -> bool:
        return self._own.exists()

    def fill(self, work: Path, paths: Collection[str]) -> None:
        """Replaces each pointer with its content, where that is at hand."""
        places = self._places() if paths else []
        for file in (work / path for path in paths):
            if (found := _POINTER.fullmatch(_start_of(file))) and (
                content := _find(places, found[1].decode())
            ):
                shutil.copyfile(content, file)

    def pointers(self, work: Path, paths: Collection[str]) -> dict[str, str]:
        """Each file's entry in a tree, as "MODE NAME"."""
        if not paths:
            return {}
        known = json.loads(self._known.read_text()) if self._known.exists() else {}
        places, now = self._places(), {}
        for path in paths:
            stamp = trusted_stamp(os.lstat(work / path))
            is_known = stamp and known.get(path, [""])[0] == stamp
            now[path] = known[path] if is_known else [stamp, self._entry(work / path, places)]
        save_json(self._known, now)
        return {path: entry for path, (_, entry) in now.items()}

    def hand_back(self) -> None:
        if self._source and self.any_kept():
            theirs = self._places()[-1]
            for file in self._own.glob(_OBJECTS):
                link_or_copy(file, theirs / file.relative_to(self._own))

    def _entry(self, file: Path, places: Sequence[Path]) -> str:
        """A pointer, and an empty file, stand for themselves."""
        pointer = _start_of(file)
        if pointer and not (pointer.startswith(_VERSION) and len(pointer) < _LONGEST_POINTER):
            name, size = _digest(file)
            if not _find(places, name):
                name, size = self._keep(file)
            pointer = _VERSION + f"oid sha256:{name}\nsize {size}\n".encode()
        blob = git("hash-object", "-w", "--stdin", cwd=self._store, feed=[pointer]).decode().strip()
        return f"{git_mode(file.stat().st_mode):o} {blob}"

    def _keep(self, file: Path) -> tuple[str, int]:
        """The copy is what is named: the file may have changed since it was read."""
        with tempfile.TemporaryDirectory(dir=self._store) as folder:
            copy = Path(shutil.copyfile(file, f"{folder}/content"))
            name, size = _digest(copy)
            link_or_copy(copy, _place_of(self._own, name))
        return name, size

    def _places(self) -> list[Path]:
        if self._source is None:
            return [self._own]
        common = self._source / git_line("rev-parse", "--git-common-dir", cwd=self._source, as_user=True)
        return [self._own, common / (users_path("lfs.storage", self._source) or "lfs") / "objects"]


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(_LONGEST_POINTER)


def _digest(file: Path) -> tuple[str, int]:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest(), opened.tell()


def _place_of(objects: Path, name: str) -> Path:
    return objects / name[:2] / name[2:4] / name


def _find(places: Sequence[Path], name: str) -> Path | None:
    return next(filter(Path.is_file, (_place_of(each, name) for each in places)), None)
