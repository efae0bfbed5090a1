"""Edits as patches, made by git in an empty repository that no agent has touched."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from app.core.text import clean, clip
from app.workspace.git import fast_import
from app.workspace.git.command import git
from app.workspace.git.repository import find_repository
from app.workspace.snapshots.entries import Edit, Entry, shown
from app.workspace.snapshots.store import SnapshotStore

MAX_DIFF = 16 * 2**20
MAX_REVIEW_PATCH = 200_000
_MAX_COMPARED = 40 * 2**20
_MAX_REVIEWED_FILES = 400
_MAX_NOTES = 50
_CLIP_MARK = 50  # what `clip` adds


def review_patch(snapshots: SnapshotStore, edits: Sequence[Edit]) -> str:
    """For reading. Files share the room evenly, and what small ones leave goes to the large."""
    # Changes to the user's files go first, so that no flood of new files can push them out.
    ranked = sorted(edits, key=lambda edit: (edit.before is None, edit.size))
    chosen, left_out = _choose(snapshots, ranked, _MAX_REVIEWED_FILES)
    notes = _notes(left_out)
    parts = [
        clean(part.decode(errors="replace")) for part in _file_patches(snapshots, chosen, "--find-renames")
    ]
    room = MAX_REVIEW_PATCH - len(notes.encode())
    for done, index in enumerate(sorted(range(len(parts)), key=lambda index: len(parts[index]))):
        parts[index] = _fit(parts[index], room // (len(parts) - done))
        room -= len(parts[index].encode())
    return notes + "".join(parts)


def full_patch(snapshots: SnapshotStore, edits: Sequence[Edit], root: Path) -> bytes:
    """For `git apply`. It holds whole files only, and names at its top those that it leaves out."""
    chosen, left_out = _choose(snapshots, sorted(edits, key=lambda edit: edit.size), len(edits))
    # Git reads the paths from the repository's top, and silently skips those outside the current folder.
    repository = find_repository(root)
    inside = root.relative_to(repository.top) if repository else Path()
    prefixes = (f"--src-prefix={'a' / inside}/", f"--dst-prefix={'b' / inside}/")
    parts = _file_patches(snapshots, chosen, "--binary", "--no-renames", *prefixes)
    room = MAX_DIFF - 2**17
    for index in sorted(range(len(parts)), key=lambda index: len(parts[index])):
        room -= len(parts[index])
        if room < 0:
            header = parts[index].partition(b"\n")[0].decode(errors="replace")
            left_out.append((header.rpartition(" b/")[2], "cut: the diff is limited to 16 MiB"))
            parts[index] = b""
    return _notes(left_out).encode() + b"".join(parts)


def _choose(
    snapshots: SnapshotStore, edits: Sequence[Edit], most: int
) -> tuple[list[Edit], list[tuple[str, str]]]:
    chosen: list[Edit] = []
    left_out = []
    withheld = {}
    compared = 0
    for edit in edits:
        if edit.ignored:
            if not edit.disposable:
                withheld[edit.within or edit.path] = "ignored: its content is withheld"
        elif not all(fast_import.git_can_hold(edit.path, side.mode) for side in edit.sides):
            left_out.append((edit.path, "not a file that git can hold"))
        elif not edit.kept:
            left_out.append((edit.path, "cut: too large or unreadable"))
        elif snapshots.copies_secret(edit):
            left_out.append((edit.path, "a copy of an ignored file"))
        elif len(chosen) == most or compared + edit.size > _MAX_COMPARED:
            left_out.append((edit.path, "cut: the diff is too long"))
        else:
            chosen.append(edit)
            compared += edit.size
    return chosen, [*left_out, *sorted(withheld.items())]


def _notes(left_out: Sequence[tuple[str, str]]) -> str:
    lines = [f"# Changed but left out: {shown(path)} ({why})\n" for path, why in left_out[:_MAX_NOTES]]
    if len(left_out) > _MAX_NOTES:
        lines.append(f"# Changed but left out: {len(left_out) - _MAX_NOTES} more files\n")
    return "".join(lines)


def _fit(text: str, room: int) -> str:
    size = len(text.encode())
    return text if size <= room else clip(text, max(room * len(text) // size - _CLIP_MARK, 1))


def _file_patches(snapshots: SnapshotStore, edits: Sequence[Edit], *options: str) -> list[bytes]:
    if not edits:
        return []

    def tree(ref: str, files: list[tuple[str, Entry | None]]) -> Iterator[bytes]:
        yield from fast_import.commit(ref)
        for path, entry in files:
            if entry:
                yield from fast_import.write(path, entry.mode, snapshots.content(entry))

    def both_trees() -> Iterator[bytes]:
        yield from tree("refs/before", [(edit.path, edit.before) for edit in edits])
        yield from tree("refs/after", [(edit.path, edit.after) for edit in edits])

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in ("objects", "refs"):
            (scratch / folder).mkdir()
        (scratch / "HEAD").write_text("ref: refs/heads/none\n")
        (scratch / "config").write_text(
            "[core]\nbare = true\nfsync = none\nquotePath = false\n"
            "[pack]\ncompression = 0\n[fastimport]\nunpackLimit = 0\n"
        )
        here = {"GIT_DIR": name}
        git(
            "fast-import",
            "--quiet",
            "--date-format=now",
            "--depth=0",
            cwd=scratch,
            env=here,
            feed=both_trees(),
        )
        patch = git("diff-tree", "-p", *options, "refs/before", "refs/after", cwd=scratch, env=here)
    return re.split(rb"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]
