"""A session's edits as a reviewer reads them, and the project's rules as the user left them."""

import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from app.core.review.changes import LEAST_BYTES_A_FILE, FileChange, Status, Summary, Versions
from app.core.text import clean
from app.workspace.git.fast_import import git_can_hold
from app.workspace.git.scratch import Comparison, FileContent, FilePatch, compared
from app.workspace.snapshots.contents import digest_of
from app.workspace.snapshots.entries import Edit, Entry, same, shown
from app.workspace.snapshots.generated import LOCK_FILE, GeneratedFiles
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.history import edits_since
from app.workspace.snapshots.store import SnapshotStore
from app.workspace.snapshots.views import LARGEST_READ, View, as_text, head

RULE_FILES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md")
# Lines around a change. A large one gets the widest that adds little to its size.
_CONTEXTS = (20, 8, 5)
_NARROWEST = 3
_SMALL_DIFF = 64_000
_MOST_WIDENING = 1.15
_MOST_COMPARED = 64 * 2**20
_INDEX_LINE = re.compile(r"^index .*\n", re.MULTILINE)


def file_changes(snapshots: SnapshotStore, first_turn: int, seen: Versions, limit: int) -> list[FileChange]:
    """The net change since the start of a turn; for a path that was `seen`, since that version."""
    edits = edits_since(snapshots, first_turn)
    if not (edits or seen):
        return []
    generated = GeneratedFiles(snapshots, View(snapshots, edits))
    changes, edits = _moves([it for it in _since_seen(snapshots, first_turn, edits, seen) if not it.ignored])
    if len(edits) * LEAST_BYTES_A_FILE > limit:
        return [*changes, *(_summarised(edit, "too large") for edit in edits)]
    texts, room = {}, _MOST_COMPARED
    for edit in sorted(edits, key=lambda edit: edit.size):
        if summary := _why_unreadable(snapshots, edit):
            changes.append(_summarised(edit, summary))
            continue
        summary = (
            "lock file" if LOCK_FILE.search(edit.path) else "generated" if edit.path in generated else None
        )
        if max(side.size for side in edit.sides) > LARGEST_READ or edit.size > room:
            changes.append(_summarised(edit, summary or "too large"))
            continue
        room -= edit.size
        sides = _as_lines(snapshots, edit.before), _as_lines(snapshots, edit.after)
        if summary:
            changes.append(_summarised(edit, summary, *sides))
        else:
            texts[edit.path] = sides
    changes += _diffs([edit for edit in edits if edit.path in texts], texts)
    return sorted(changes, key=lambda change: change.path)


def project_rules(snapshots: SnapshotStore, first_turn: int) -> dict[str, str]:
    """By path, at the top and in each folder above a changed file. A text that repeats is given once."""
    edits = edits_since(snapshots, first_turn)
    baseline = View(snapshots, edits)
    folders = {"", *(folder for edit in edits if not edit.ignored for folder in lineage(edit.path)[:-1])}
    by_text: dict[str, str] = {}
    for path in (folder + name for folder in sorted(folders) for name in RULE_FILES):
        if text := baseline.text(path).strip("\ufeff \r\n"):
            by_text.setdefault(clean(text.replace("\r\n", "\n")), shown(path))
    return {path: text for text, path in by_text.items()}


def _version(entry: Entry | None) -> str:
    return digest_of(f"{entry.mode} {entry.digest}".encode())[:16] if entry else ""


def _versions(*edits: Edit) -> Versions:
    """A file's name need not be UTF-8, and a turn's state must, so each byte stands for a character."""
    return {os.fsencode(edit.path).decode("latin-1"): _version(edit.after) for edit in edits}


def _since_seen(snapshots: SnapshotStore, first_turn: int, edits: list[Edit], seen: Versions) -> list[Edit]:
    """Also for a file that was seen changed, and is now as it was at first."""
    if not seen:
        return edits
    now, by_path = View(snapshots, []), {edit.path: edit for edit in edits}
    known = {_version(side): side for row in snapshots.rows(first_turn) for side in (None, *row.edit.sides)}
    for name, version in seen.items():
        path = os.fsdecode(name.encode("latin-1"))
        after = by_path[path].after if path in by_path else now.file(path)
        if version == _version(after):
            by_path.pop(path, None)
        elif version in known:
            by_path[path] = Edit(path, known[version], after)
    return [edit for edit in by_path.values() if not same(edit.before, edit.after)]


def _moves(edits: Sequence[Edit]) -> tuple[list[FileChange], list[Edit]]:
    """The files that only moved, which need no reading, and the other edits."""
    gone = {_version(edit.before): edit for edit in edits if edit.before and edit.size and not edit.after}
    moves, others = [], {edit.path: edit for edit in edits}
    for edit in edits:
        if edit.before is None and (old := gone.pop(_version(edit.after), None)):
            moves.append(
                FileChange(shown(edit.path), "renamed", _versions(edit, old), renamed_from=shown(old.path))
            )
            del others[old.path], others[edit.path]
    return moves, list(others.values())


def _why_unreadable(snapshots: SnapshotStore, edit: Edit) -> Summary | None:
    if not (edit.kept and all(git_can_hold(edit.path, side.mode) for side in edit.sides)):
        return "special file"
    if snapshots.copies_secret(edit):
        return "copy of an ignored file"
    return "binary" if as_text(head(snapshots, edit.after or edit.before)) is None else None


def _as_lines(snapshots: SnapshotStore, entry: Entry | None) -> bytes:
    text = as_text(snapshots.content(entry))
    return b"(binary)\n" if text is None else text.encode()


def _summarised(edit: Edit, summary: Summary, before: bytes = b"", after: bytes = b"") -> FileChange:
    old, new = Counter(before.splitlines()), Counter(after.splitlines())
    added, removed = (new - old).total(), (old - new).total()
    return FileChange(shown(edit.path), _status(edit), _versions(edit), "", added, removed, summary)


def _status(edit: Edit) -> Status:
    return "added" if edit.before is None else "deleted" if edit.after is None else "changed"


def _diffs(edits: Sequence[Edit], texts: dict[str, tuple[bytes, bytes]]) -> Iterator[FileChange]:
    if not edits:
        return
    before = [FileContent(it.path, it.before.mode, texts[it.path][0]) for it in edits if it.before]
    after = [FileContent(it.path, it.after.mode, texts[it.path][1]) for it in edits if it.after]
    with compared(before, after) as comparison:
        patches = _with_most_context(comparison)
    left = {edit.path: edit for edit in edits}
    for path, renamed_from, patch in patches:
        both = [left.pop(each) for each in (path, renamed_from) if each]
        text = _INDEX_LINE.sub("", clean(patch.decode(errors="replace")), count=1)
        signs = Counter(line[:1] for line in text.partition("\n@@")[2].split("\n"))
        status = "renamed" if renamed_from else _status(both[0])
        yield FileChange(
            shown(path), status, _versions(*both), text, signs["+"], signs["-"], None, shown(renamed_from)
        )
    for edit in left.values():
        modes = " to ".join(f"{stat.S_IMODE(side.mode):o}" for side in edit.sides)
        text = f"{shown(edit.path)} has the same text, with another encoding or mode ({modes}).\n"
        yield FileChange(shown(edit.path), "changed", _versions(edit), text)


def _with_most_context(comparison: Comparison) -> list[FilePatch]:
    patches = cache(lambda context: comparison.patches("--find-renames", "--text", f"-U{context}"))

    def size(context: int) -> int:
        return sum(len(each.patch) for each in patches(context))

    fitting = (
        it for it in _CONTEXTS if size(it) <= _SMALL_DIFF or size(it) <= size(_NARROWEST) * _MOST_WIDENING
    )
    return patches(next(fitting, _NARROWEST))
