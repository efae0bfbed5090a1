"""Cuts a change into parts that fit a reviewer, and keeps the record of which rows each review covered."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from app.core.prompts import paragraphs
from app.core.review.changes import FileChange, versions_of
from app.core.text import clip, size_of
from app.core.verdicts import Decision, Verdict
from app.core.waivers import parse_waivers

VERDICT_CHARS = 32_000
# One objection stands for all.
_PRECEDENCE: tuple[Decision, ...] = ("human", "prompt", "all_clear", "ignore")
_TEST_AFFIX = re.compile(r"^test_|[._-](test|spec)$|Tests?$")


@dataclass(frozen=True, slots=True)
class Span:
    key: str  # the file's
    start: int
    end: int  # the row after its last


@dataclass(frozen=True, slots=True)
class Part:
    spans: tuple[Span, ...]
    text: str


@dataclass(frozen=True, slots=True)
class ReviewedPart:
    spans: tuple[Span, ...]
    verdict: Verdict


def whole(files: Sequence[FileChange]) -> Part:
    ordered = [file for group in _related(files) for file in group]
    spans = tuple(Span(file.key, 0, len(file.rows)) for file in ordered)
    return Part(spans, "".join(file.text for file in ordered))


def parts_to_review(files: Sequence[FileChange], reviewed: Sequence[ReviewedPart], room: int) -> list[Part]:
    """The rows that no review has covered, in parts of at most `room` bytes, related files together."""
    covered = _covered(reviewed)
    parts: list[list[tuple[Span, str]]] = [[]]
    free = room
    for group in _related(files):
        pieces = [piece for file in group for piece in _pieces(file, covered[file.key], room)]
        together = sum(size_of(text) for _, text in pieces)
        for number, (span, text) in enumerate(pieces):
            if (together if number == 0 and together <= room else size_of(text)) > free:
                parts.append([])
                free = room
            parts[-1].append((span, text))
            free -= size_of(text)
    return [
        Part(tuple(span for span, _ in part), "".join(text for _, text in part)) for part in parts if part
    ]


def unseen(files: Sequence[FileChange], reviewed: Sequence[ReviewedPart]) -> list[FileChange]:
    covered = _covered(reviewed)
    return [file for file in files if any(_gaps(len(file.rows), covered[file.key]))]


def approved_versions(files: Sequence[FileChange], reviewed: Sequence[ReviewedPart]) -> dict[str, str]:
    """Of the files whose every row was in a part that was approved."""
    doubted = {file.key for file in unseen(files, [part for part in reviewed if part.verdict.approves])}
    return versions_of([file for file in files if file.key not in doubted])


def combined_verdict(files: Sequence[FileChange], reviewed: Sequence[ReviewedPart]) -> Verdict:
    """The verdict of a round. The record decides whether it may approve, not the model."""
    own = (_without_unseen_waivers(part, files) for part in reviewed)
    verdicts = sorted(own, key=lambda each: _PRECEDENCE.index(each.decision))
    if verdicts[0].approves and (missed := unseen(files, reviewed)):
        raise ValueError(f"No review covered all of {missed[0].path}")
    alike = (each.body for each in verdicts if each.approves == verdicts[0].approves)
    return Verdict(verdicts[0].decision, _shared_out(alike))


def _without_unseen_waivers(part: ReviewedPart, files: Sequence[FileChange]) -> Verdict:
    """Every part reads the obstacles, but only one that held a file can say that its change is right."""
    held = {span.key for span in part.spans}
    elsewhere = {file.path for file in files if file.key not in held}
    if not elsewhere:
        return part.verdict
    lines = part.verdict.body.split("\n")
    kept = (line for line in lines if not any(each.path in elsewhere for each in parse_waivers(line)))
    return Verdict(part.verdict.decision, "\n".join(kept))


def _shared_out(bodies: Iterable[str]) -> str:
    """Each once. If they are too long together, the longest give way."""
    kept, room = dict.fromkeys(filter(None, bodies), ""), VERDICT_CHARS
    for done, body in enumerate(sorted(kept, key=len)):
        kept[body] = clip(body, max(200, room // (len(kept) - done)))
        room -= len(kept[body])
    return paragraphs(*kept.values())


def _related(files: Sequence[FileChange]) -> Iterator[list[FileChange]]:
    """By folder, and each test with the file that it is named after."""

    def stem(file: FileChange) -> str:
        return file.path.rpartition("/")[2].rpartition(".")[0]

    sources = {stem(file): file.path for file in files if not _TEST_AFFIX.search(stem(file))}

    def leader(file: FileChange) -> str:
        subject = _TEST_AFFIX.sub("", stem(file))
        return file.path if subject == stem(file) else sources.get(subject, file.path)

    ordered = sorted(files, key=lambda file: (leader(file), leader(file) != file.path, file.path))
    return (list(group) for _, group in groupby(ordered, leader))


def _covered(reviewed: Sequence[ReviewedPart]) -> defaultdict[str, list[Span]]:
    by_file = defaultdict(list)
    for part in reviewed:
        for span in part.spans:
            by_file[span.key].append(span)
    return by_file


def _gaps(rows: int, covered: Sequence[Span]) -> Iterator[range]:
    start = 0
    for span in sorted(covered, key=lambda span: span.start):
        yield range(start, span.start)
        start = max(start, span.end)
    yield range(start, rows)


def _pieces(file: FileChange, covered: Sequence[Span], room: int) -> Iterator[tuple[Span, str]]:
    rows = file.rows
    for gap in _gaps(len(rows), covered):
        start = gap.start
        while start < gap.stop:
            lead = f"[{clip(file.path, 120)}, continued]\n" if start else ""
            end = _end_of_piece(rows, start, gap.stop, room - size_of(lead) - 1)
            yield Span(file.key, start, end), lead + "".join(rows[start:end]).removesuffix("\n") + "\n"
            start = end


def _end_of_piece(rows: Sequence[str], start: int, stop: int, room: int) -> int:
    """As far as fits, or to the start of a hunk if that is past half way. Always at least one row."""
    used, hunk = 0, 0
    for index in range(start, stop):
        if rows[index].startswith("@@ ") and used > room // 2:
            hunk = index
        used += size_of(rows[index])
        if used > room:
            return hunk or max(index, start + 1)
    return stop
