"""What the reviewer and the judge are shown."""

import json
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from app.core import prompts
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.prompts import bullets, describe_check, fence, paragraphs
from app.core.text import clean, clip, without_colour

ACTIVITY_CHARS = 24_000
TOOL_RESULT_CHARS = 600
TOOL_ERROR_CHARS = 4000
REVIEW_CHARS = 100_000
LEAST_REVIEW_CHARS = 4_000
HISTORY_CHARS = 360_000
JUDGE_PATCH_CHARS = 60_000
JUDGE_FILES_CHARS = 1_000


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class RunReport:
    injected_prompt: str | None  # None for the turn's first run, whose prompt is the request
    activity: str
    changes: Changes


class Excerpt:
    """The start and the end of a text that arrives in pieces, in bounded memory."""

    def __init__(self, limit: int = ACTIVITY_CHARS) -> None:
        self._limit = limit
        self._head = ""
        self._tail: deque[str] = deque()
        self._tail_chars = 0
        self._dropped = False

    def add(self, piece: str) -> None:
        room = self._limit // 3 - len(self._head)
        self._head += piece[:room]
        if rest := piece[room:]:
            self._tail.append(rest)
            self._tail_chars += len(rest)
            while self._tail_chars - len(self._tail[0]) >= self._limit:
                self._tail_chars -= len(self._tail.popleft())
                self._dropped = True

    def __str__(self) -> str:
        tail, room = "".join(self._tail), self._limit - len(self._head)
        if not self._dropped and len(tail) <= room:
            return self._head + tail
        return f"{self._head}\n[... the middle is left out ...]\n{tail[-room:]}"


def describe_tool_call(title: str, arguments: str) -> str:
    """Agents repeat a command or path in the title, so only the arguments that it lacks are added."""
    with suppress(ValueError, AttributeError, RecursionError):
        rest = {name: value for name, value in json.loads(arguments).items() if str(value) not in title}
        arguments = json.dumps(rest, ensure_ascii=False) if rest else ""
    shown = (clip(title, 400), "" if arguments in title else clip(arguments, 400))
    return f"\n[tool call] {clean(' '.join(shown)).rstrip()}\n"


def describe_tool_result(failed: bool, output: str) -> str:
    kind, limit = ("failed", TOOL_ERROR_CHARS) if failed else ("result", TOOL_RESULT_CHARS)
    return f"[tool {kind}] {clip(without_colour(output), limit)}\n"


def opening(request: str, known_checks: Sequence[CheckResult]) -> str:
    """The start of a cycle's first review. Later reviews only append, so the provider's cache holds."""
    return paragraphs("# The request", clip(request, REVIEW_CHARS), _checks_before(known_checks))


def review_room(history: Sequence[Message]) -> int:
    """Reviews shrink as the history grows, so that a long cycle still fits a context window."""
    left = HISTORY_CHARS - sum(len(message.text) for message in history)
    return max(LEAST_REVIEW_CHARS, min(REVIEW_CHARS, left // 3))


def work_digest(
    runs: Sequence[RunReport], turn: Changes, evidence: Evidence, room: int, unapproved: Changes
) -> str:
    share = room // (len(runs) + bool(unapproved.file_count) or 1)
    earlier = f"# What earlier turns changed, which no review has approved\n\n{_patch(unapproved, share)}"
    return paragraphs(
        _alerts((*turn.warnings, *unapproved.warnings), evidence),
        earlier if unapproved.file_count else "",
        *(_run(run, share) for run in runs),
        _checks_now(evidence.checks, room // 5),
        "Review the work as it now stands.",
    )


def plan_digest(runs: Sequence[RunReport], plan: str, room: int) -> str:
    return paragraphs(
        *(_run(run, room // 2 // len(runs)) for run in runs),
        "# The plan that the agent submitted",
        fence(plan),
        prompts.PLAN_REVIEW_INSTRUCTIONS,
    )


def goal_digest(
    goal_prompt: str,
    baseline: Sequence[CheckResult],
    whole: Changes,
    recent: Changes,
    evidence: Evidence,
    last_words: str,
) -> str:
    """Bounded however long the goal has run: only recent turns show their diff."""
    earlier = "\n".join(name for name in whole.files if name not in recent.files)
    return paragraphs(
        _alerts(whole.warnings, evidence),
        "# The goal",
        goal_prompt,
        _checks_before(baseline),
        f"# Files changed in earlier turns\n{fence(clip(earlier, JUDGE_FILES_CHARS))}" if earlier else "",
        "# What the latest turns changed",
        _patch(recent, JUDGE_PATCH_CHARS),
        _checks_now(evidence.checks, JUDGE_PATCH_CHARS // 3),
        f"# The agent's latest messages\n{fence(last_words)}" if last_words else "",
        "Is the goal met?",
    )


def _alerts(warnings: Sequence[str], evidence: Evidence) -> str:
    alerts = [*(f"Protected path changed: {path}" for path in evidence.tampered), *dict.fromkeys(warnings)]
    return f"# Look at this first\n{fence(clip(bullets(alerts), 4000))}" if alerts else ""


def _run(run: RunReport, room: int) -> str:
    injected = run.injected_prompt and fence(clip(run.injected_prompt, room // 20))
    return paragraphs(
        f"# A prompt injected by Autopilot, not written by the user\n{injected}" if injected else "",
        "# The agent's messages and tool calls",
        fence(clip(run.activity, room // 4)),
        "# What this run changed",
        _patch(run.changes, room * 3 // 5),
    )


def _patch(changes: Changes, room: int) -> str:
    if not changes.file_count:
        return "No file changed."
    names = clip("\n".join(changes.files), room // 10)
    return f"Files changed: {changes.file_count}\n{fence(names)}\n{fence(clip(changes.patch, room))}"


def _checks_before(checks: Sequence[CheckResult]) -> str:
    results = [f"`{check.command}` {'passed' if check.passed else 'already failed'}." for check in checks]
    return f"# The checks before this work\n{bullets(results)}" if checks else ""


def _checks_now(checks: Sequence[CheckResult], room: int) -> str:
    if not checks:
        return "# Checks\nNone are set, so the service has run nothing."
    share = min(prompts.CHECK_OUTPUT_CHARS, max(200, room // len(checks)))
    return paragraphs(
        "# The checks now, run by the service", *(describe_check(each, share) for each in checks)
    )
