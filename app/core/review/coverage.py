"""What reviews and judgements have been shown, from one to the next."""

import hashlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from app.core.doubts import Doubt, doubt_about
from app.core.review.changes import FileChange, versions_of
from app.core.review.parts import ReviewedPart, approved_versions


@dataclass(frozen=True, slots=True)
class Coverage:
    """Of a turn's reviews. The next round shows what has changed since the versions that were seen."""

    seen: dict[str, str] = field(default_factory=dict)  # approved, or still in the reviewer's conversation
    approved: dict[str, str] = field(default_factory=dict)
    summarised: tuple[str, ...] = ()  # paths whose new content was not shown

    def afresh(self) -> Coverage:
        """For a reviewer who remembers nothing, and so must see again all that was objected to."""
        return replace(self, seen=self.approved)

    def after(self, files: Sequence[FileChange], reviewed: Sequence[ReviewedPart]) -> Coverage:
        seen, latest = self.seen | versions_of(files), {file.path for file in files}
        approves_all = all(part.verdict.approves for part in reviewed)
        return Coverage(
            seen,
            seen if approves_all else self.approved | approved_versions(files, reviewed),
            (*(path for path in self.summarised if path not in latest), *summarised_paths(files)),
        )


@dataclass(frozen=True, slots=True)
class GoalCoverage:
    unreviewed_since: int = 0  # the first turn with changes that no review has seen; 0 if there is none
    judged: tuple[str, ...] = ()  # the files that a judge has been shown, as they then were

    def after_turn(self, number: int, reviewed_since: int, left_unseen: bool) -> GoalCoverage:
        """`reviewed_since` is the first turn whose changes this one's reviews saw; 0 if it had none."""
        since = 0 if 0 < reviewed_since <= self.unreviewed_since else self.unreviewed_since
        return replace(self, unreviewed_since=since or (number if left_unseen else 0))

    def unseen(self, files: Sequence[FileChange], unreviewed: Container[str]) -> list[FileChange]:
        """Of the goal's changes, those at an `unreviewed` path that no judge has been shown as they are."""
        judged = set(self.judged)
        return [
            it
            for it in files
            if it.path in unreviewed and (it.patch or it.summary) and _mark(it) not in judged
        ]

    def after_judgement(self, files: Sequence[FileChange], shown: Sequence[FileChange]) -> GoalCoverage:
        judged = {*self.judged, *map(_mark, shown)} if self.unreviewed_since else set()
        return replace(self, judged=tuple(mark for mark in map(_mark, files) if mark in judged))


def unreviewed_doubts(unseen: Sequence[str], summarised: Sequence[str]) -> tuple[Doubt, ...]:
    kinds = (
        ("No reviewer or judge was shown these changes", set(unseen).difference(summarised)),
        ("Only named in the review, being lock files, binaries or generated", summarised),
    )
    return tuple(doubt_about("unreviewed", text, paths) for text, paths in kinds if paths)


def _mark(file: FileChange) -> str:
    return hashlib.sha256(repr(file.versions).encode()).hexdigest()[:12]


def summarised_paths(files: Sequence[FileChange]) -> list[str]:
    return [
        file.path for file in files if file.summary not in (None, "too large") and file.status != "deleted"
    ]
