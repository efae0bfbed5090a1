"""Moves drafted files into the user's folder one by one, with a journal from which a repeat goes on."""

import hashlib
import json
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from app.core.failures import Fault
from app.disk import write_whole
from app.failpoints import failpoint
from app.workspace.snapshots.entries import shown


class Move(NamedTuple):
    path: str
    entry: str  # the agent's version, as git names it
    before: str  # fingerprints of the user's file; "" stands for no file
    after: str
    conflict: bool


class Journal:
    """A line of JSON that lists the moves, and then a dot for each one made."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def begin(self, made: Sequence[Move], rest: Sequence[Move]) -> None:
        write_whole(self._file, f"{json.dumps([*made, *rest])}\n{'.' * len(made)}".encode())

    def note_move(self) -> None:
        with self._file.open("a") as file:
            file.write(".")

    def moves_made(self, root: Path) -> list[Move]:
        """Those that an interrupted `take` made, unless the user has since put the file back."""
        if not self._file.exists():
            return []
        listed, _, dots = self._file.read_text().partition("\n")
        made: list[Move] = []
        put_back: set[str] = set()
        for number, move in enumerate(Move(*fields) for fields in json.loads(listed)[: len(dots) + 1]):
            now = fingerprint(root / move.path)
            if now == move.before != move.after:
                put_back.add(move.path)
            # The kill may have come between a move and its dot.
            if move.path not in put_back and (number < len(dots) or now == move.after):
                made.append(move)
        return made

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)


def fingerprint(path: Path) -> str:
    """Tells any two versions of a file or link apart. It is "" for anything else."""
    if path.is_symlink():
        return f"link {os.readlink(path)}"
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_mode & stat.S_IXUSR} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def obstacles(root: Path, moves: Sequence[Move]) -> set[str]:
    """What the user has where a new file or its folder must go."""
    found = set()
    for move in (each for each in moves if each.after and not each.before):
        for folder in reversed(PurePosixPath(move.path).parents[:-1]):
            if not _is_folder(root / folder):
                found |= {str(folder)} if os.path.lexists(root / folder) else set()
                break
        else:
            found |= {str(each.relative_to(root)) for each in _files_at(root / move.path)}
    return found - {move.path for move in moves if move.before and not move.after}


def place(root: Path, drafts: Path, moves: Sequence[Move], journal: Journal) -> None:
    for move in moves:
        target = root / move.path
        if fingerprint(target) != move.before:
            raise Fault(f"{shown(move.path)} changed meanwhile. Run `autopilot take` again for the rest.")
        if move.after:
            _replace(target, drafts / move.path)
        elif move.before:
            target.unlink()
            _remove_empty_folders(root, move.path)
        failpoint("take_moved")
        journal.note_move()
        failpoint("take_noted")


def _replace(target: Path, draft: Path) -> None:
    if _is_folder(target):
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    elif target.is_file() and not (target.is_symlink() or draft.is_symlink()):
        mode = stat.S_IMODE(target.stat().st_mode)  # git knows only whether it may be run
        if (mode ^ draft.stat().st_mode) & stat.S_IXUSR:
            mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
        draft.chmod(mode)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)


def _remove_empty_folders(root: Path, path: str) -> None:
    with suppress(OSError):
        for folder in PurePosixPath(path).parents[:-1]:
            (root / folder).rmdir()


def _files_at(path: Path) -> list[Path]:
    """All but folders, at a path or below it."""
    if _is_folder(path):
        return [file for child in path.iterdir() for file in _files_at(child)]
    return [path] if os.path.lexists(path) else []


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
