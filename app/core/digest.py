"""What the reviewer and the judge are shown. The request and the diff are never cut here.

All else is background, and each kind of it gets at most a fixed share of the room that the request leaves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from app.core import prompts
from app.core.evidence import CheckResult, Evidence
from app.core.evidence_prompts import describe_baseline, describe_evidence
from app.core.failures import NoRoom
from app.core.judgement import Judgement
from app.core.prompts import bullets, fence, paragraphs
from app.core.review.changes import FileChange
from app.core.text import fit, size_of

LEAST_SPARE_BYTES = 2400  # beside the request
LEAST_DIFF_BYTES = 600
FENCE_BYTES = 40
KNOWN_DIFF_BYTES = 60_000  # of what a review or an earlier judgement has seen, shown to a judge again


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class RunReport:
    injected_prompt: str | None  # None for the turn's first run, whose prompt is the request
    activity: str


@dataclass(frozen=True, slots=True)
class Background:
    request: str
    rules: Mapping[str, str] = field(default_factory=dict)  # the project's own, by path
    baseline: Sequence[CheckResult] = ()
    findings: Sequence[str] = ()  # the reviewer's, which no review has cleared
    runs: Sequence[RunReport] = ()
    warnings: Sequence[str] = ()
    evidence: Evidence = field(default_factory=Evidence)
    with_earlier_turns: bool = False  # the diff holds some that no review has approved
    may_waive: bool = True
    commit_request: str = ""  # asks for a commit message, if the work will be committed


@dataclass(frozen=True, slots=True)
class WorkForm:
    """A question about the work, with `room` bytes left open for the diff or a part of it."""

    before: str
    after: str
    room: int

    def around(self, diff: str) -> str:
        return paragraphs(self.before, fence(diff) if diff else prompts.NO_DIFF, self.after)


def work_form(
    background: Background, files: Sequence[FileChange], room: int, fresh: bool, in_parts: bool = False
) -> WorkForm:
    """Only a `fresh` one holds the opening. Later ones append to it, so the provider's cache holds."""
    spare = _spare(room, background.request if fresh else "", "The request")
    before = paragraphs(
        _opening(background, spare) if fresh else "",
        _alerts(background, spare // 20),
        _findings(background, spare // 10) if fresh else "",
        _runs(background.runs, spare // 7),
        _outline(files, spare // 14),
        _diff_heading(background, fresh, in_parts),
    )
    ask = (
        prompts.REVIEW_A_PART if in_parts else paragraphs(background.commit_request, prompts.REVIEW_THE_WORK)
    )
    after = paragraphs(describe_evidence(background.evidence, spare // 5, background.may_waive), ask)
    return _form(before, after, room)


def plan_question(background: Background, plan: str, room: int, fresh: bool) -> str:
    spare = _spare(room, (background.request if fresh else "") + plan, "The request with its plan")
    return paragraphs(
        _opening(background, spare) if fresh else "",
        _runs(background.runs, spare // 3),
        "# The plan that the agent submitted",
        fence(plan),
        prompts.PLAN_REVIEW_INSTRUCTIONS,
    )


def goal_question(
    background: Background,
    files: Sequence[FileChange],
    unseen: Sequence[FileChange],
    last_words: str,
    last: Judgement | None,
    room: int,
) -> tuple[str, list[FileChange]]:
    """The question, and the files that it shows. The `unseen` come first, and small ones before large."""
    spare = _spare(room, background.request, "The goal")
    before = paragraphs(
        _alerts(background, spare // 20),
        f"# The goal\n\n{background.request}",
        _rules(background.rules, spare // 8),
        _checks_before(background.baseline, spare // 30),
        _findings(background, spare // 12),
        _section("What you found last time", last.describe() if last else "", spare // 12),
        _outline(files, min(spare // 14, 8000)),
        "# What changed. A file that is listed above and missing here did not fit.",
    )
    after = paragraphs(
        describe_evidence(background.evidence, spare // 5, background.may_waive),
        _section("The agent's latest messages", last_words, spare // 10),
        "Is the goal met?",
    )
    form, first = _form(before, after, room), {file.path for file in unseen}
    shown = _fitting(unseen, form.room)
    left = form.room - sum(size_of(file.text) for file in shown)
    shown += _fitting([file for file in files if file.path not in first], min(left, KNOWN_DIFF_BYTES))
    return form.around("".join(file.text for file in sorted(shown, key=lambda file: file.path))), shown


def _fitting(files: Sequence[FileChange], room: int) -> list[FileChange]:
    chosen = []
    for file in sorted(files, key=lambda file: len(file.text)):
        if file.summary is None and (room := room - size_of(file.text)) >= 0:
            chosen.append(file)
    return chosen


def _spare(room: int, uncut: str, what: str) -> int:
    if (spare := room - size_of(uncut)) < LEAST_SPARE_BYTES:
        raise NoRoom(what)
    return spare


def _form(before: str, after: str, room: int) -> WorkForm:
    if (left := room - size_of(before) - size_of(after) - FENCE_BYTES) < LEAST_DIFF_BYTES:
        raise NoRoom("The request with its evidence")
    return WorkForm(before, after, left)


def _section(heading: str, data: str, room: int) -> str:
    return f"# {heading}\n{fence(fit(data, room))}" if data else ""


def _opening(background: Background, spare: int) -> str:
    return paragraphs(
        "# The request",
        background.request,
        _rules(background.rules, spare // 5),
        _checks_before(background.baseline, spare // 30),
    )


def _rules(rules: Mapping[str, str], room: int) -> str:
    """Not fenced: they are the user's own words, from before the work."""
    shown = {}
    for done, path in enumerate(sorted(rules, key=lambda path: len(rules[path]))):
        shown[path] = fit(f"## {path}\n\n{rules[path]}", room // (len(rules) - done))
        room -= size_of(shown[path])
    return paragraphs(prompts.RULES_HEADING, *map(shown.__getitem__, rules)) if rules else ""


def _alerts(background: Background, room: int) -> str:
    tampered = (f"Protected path changed: {path}" for path in background.evidence.tampered)
    return _section("Look at this first", bullets([*tampered, *dict.fromkeys(background.warnings)]), room)


def _findings(background: Background, room: int) -> str:
    return _section(prompts.FINDINGS_HEADING, paragraphs(*background.findings), room)


def _runs(runs: Sequence[RunReport], room: int) -> str:
    share = room // max(1, len(runs))
    return paragraphs(
        *(
            paragraphs(
                _section(prompts.INJECTED_HEADING, run.injected_prompt or "", min(share // 4, 5000)),
                _section("The agent's messages and tool calls", run.activity, share * 3 // 4),
            )
            for run in runs
        )
    )


def _outline(files: Sequence[FileChange], room: int) -> str:
    return _section(f"Files changed: {len(files)}", "\n".join(file.outline for file in files), room)


def _diff_heading(background: Background, fresh: bool, in_parts: bool) -> str:
    what = "Your part of what changed" if in_parts else "What changed"
    if not fresh:
        return f"# {what} since your last review"
    earlier = ", also in earlier turns that no review has approved" if background.with_earlier_turns else ""
    return f"# {what}{earlier}"


def _checks_before(checks: Sequence[CheckResult], room: int) -> str:
    return _section("The checks before this work", describe_baseline(checks), room)
