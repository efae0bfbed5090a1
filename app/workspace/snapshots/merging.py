"""Takes an edit out of a file that somebody else has changed since."""

import stat
from difflib import SequenceMatcher
from typing import NamedTuple

from app.workspace.snapshots.entries import Edit, Entry, same
from app.workspace.snapshots.store import SnapshotStore

_MAX_MERGED = 8 * 2**20
# Above it, matching is too slow, and all between the first and last change is one.
_MAX_MATCHED_LINES = 20_000


class Merged(NamedTuple):
    entry: Entry | None
    clean: bool  # or else the two changes overlap, and the later one has won there


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[bytes]


def without(snapshots: SnapshotStore, edit: Edit, now: Entry | None) -> Merged:
    """`now` is what became of `edit.after`. Returns what would have become of `edit.before`."""
    return merge(snapshots, edit.after, edit.before, now)


def merge(snapshots: SnapshotStore, base: Entry | None, other: Entry | None, later: Entry | None) -> Merged:
    """Both changes to `base`."""
    if same(base, later):
        return Merged(other, True)
    if same(base, other) or same(other, later) or later is None:
        return Merged(later, True)
    sides = [side for side in (base, other, later) if side]
    if base is None or not all(stat.S_ISREG(side.mode) for side in sides):
        return Merged(later, False)
    mode = other.mode if other and later.mode == base.mode else later.mode
    if other and base.digest in (other.digest, later.digest):
        return Merged((later if base.digest == other.digest else other)._replace(mode=mode, stamp=""), True)
    if not all(side.kept and side.size <= _MAX_MERGED for side in sides):
        return Merged(later, False)
    texts = [snapshots.content(side) for side in (base, other, later)]
    if any(b"\0" in text for text in texts):
        return Merged(later, False)
    text, clean = merge_text(*texts)
    if other is None and not text:
        return Merged(None, False)
    digest, ignored = snapshots.contents.put_bytes(text), any(side.ignored for side in sides)
    entry = later._replace(mode=mode, size=len(text), digest=digest, stamp="", ignored=ignored)
    return Merged(entry, clean and other is not None)


def merge_text(base: bytes, other: bytes, later: bytes) -> tuple[bytes, bool]:
    """Unlike in git, changes to neighbouring lines do not clash."""
    lines = base.splitlines(keepends=True)
    theirs = _hunks(lines, later.splitlines(keepends=True))
    replaced = {number for hunk in theirs for number in range(hunk.start, hunk.end)}
    inserted = {hunk.start for hunk in theirs if hunk.start == hunk.end}
    alike = {(hunk.start, hunk.end): hunk.lines for hunk in theirs}
    hunks, clean = list(theirs), True
    for hunk in _hunks(lines, other.splitlines(keepends=True)):
        span = range(hunk.start, hunk.end)
        if alike.get((hunk.start, hunk.end)) == hunk.lines:
            continue
        if span:
            clean &= replaced.isdisjoint(span) and inserted.isdisjoint(span[1:])
        else:
            clean &= hunk.start not in inserted and not {hunk.start - 1, hunk.start} <= replaced
        if not (span and replaced.issuperset(span)):
            hunks.append(hunk)
    merged: list[bytes] = []
    done = 0
    for hunk in sorted(hunks, key=lambda hunk: hunk[:2]):
        merged += lines[done : hunk.start] + hunk.lines
        done = max(done, hunk.end)
    merged += lines[done:]
    # A last line without its line break must not swallow one that now follows it.
    return b"".join(merged), clean and all(line.endswith((b"\n", b"\r")) for line in merged[:-1])


def _hunks(old: list[bytes], new: list[bytes]) -> list[_Hunk]:
    head, tail, most = 0, 0, min(len(old), len(new))
    while head < most and old[head] == new[head]:
        head += 1
    while tail < most - head and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) > _MAX_MATCHED_LINES:
        return [_Hunk(head, head + len(old), new)]
    return [
        _Hunk(head + start, head + end, new[first:last])
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]
