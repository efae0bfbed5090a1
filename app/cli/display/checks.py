"""Checks, obstacles and doubts in words."""

import re
from collections.abc import Sequence

from app.cli.client.api import Json
from app.cli.display import phrases
from app.cli.display.inert import inert
from app.cli.display.screen import Screen
from app.core.doubts import in_words

MARGIN = " " * 6
OUTPUT_LINES = 6
BASELINE_LINES = 4
MESSAGE_LINES = 3
NO_TEST_COLLECTED = 5  # the exit code of pytest and unittest
CHATTER = re.compile(r"npm (notice|warn)\b", re.IGNORECASE)
# The surest first: how test runners start a failed test's line, then any word of a failure.
FAILURE_SIGNS = (
    re.compile(r"^\s*((--- )?FAIL(ED)?\b|ERROR\b|E +\w+Error\b|not ok\b|[✖✗✕●] )"),
    re.compile(r"error\b|\bfail|\bnot found\b|\bno such\b", re.IGNORECASE),
)
# A check's own line tells of these.
PLAIN_FAILURES = ("check_fails", "guard_worse")
USE_A_GUARD = "With --guard in place of --check, it need only get no worse."


class CheckTeller:
    """Tells of one turn's checks. Each failure is shown once."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._shown: set[tuple[str, str]] = set()

    def tell(self, check: Json) -> None:
        """Stored frames may lack all but the command, exit code, output and stage."""
        screen, before = self._screen, check["stage"] == "baseline"
        screen.say(state(check, before), "", *_mark(check))
        if failures := (check.get("tests") or {}).get("failures"):
            self._failures(failures)
            if (more := check["tests"]["counts"]["failed"] - len(failures)) > 0:
                screen.say(f"and {more:,} more", "dim", MARGIN)
        elif check["exit_code"]:
            self._output(check, before)
        for obstacle in check.get("obstacles", ()):
            if obstacle["kind"] not in PLAIN_FAILURES:
                screen.say(obstacle["text"], "yellow", MARGIN)
                self._failures(obstacle["failures"])
        if before and (meaning := _meaning(check)):
            screen.say(meaning, "yellow", MARGIN)

    def _failures(self, failures: Sequence[Json]) -> None:
        for failure in failures:
            if self._is_news(failure["name"], failure["message"]):
                lines = [line[:300] for line in failure["message"].splitlines() if line.strip()]
                if lines and lines[0].startswith("Traceback"):  # the error comes after it
                    lines = [line for line in lines[1:] if not line.startswith(" ")]
                self._screen.say(failure["name"], lead=MARGIN)
                if lines:
                    self._screen.say("\n".join(lines[:MESSAGE_LINES]), "dim", f"{MARGIN}  ")

    def _output(self, check: Json, before: bool) -> None:
        if self._is_news(check["command"], "") or check["stage"] != "goal":
            lines = [line for line in inert(check["output"]).splitlines() if line.strip()]
            lines = [line for line in lines if not CHATTER.match(line)] or lines
            for line in _naming_the_failure(lines) if before else lines[-OUTPUT_LINES:]:
                self._screen.say(line[:300], "dim", MARGIN)

    def _is_news(self, name: str, message: str) -> bool:
        is_news = (name, message) not in self._shown
        self._shown.add((name, message))
        return is_news


def state(check: Json, before: bool = False) -> str:
    """Such as "pytest: passes; 2 fixed, 5 new (4 fail without the change)"."""
    if _is_tolerated(check) and not before:
        words = "no worse than before"
    elif _fails(check) and not check["exit_code"]:
        words = "exits with 0, but its tests fail"
    elif check.get("obstacles") and not _fails(check):
        words = "passes, but proves nothing yet"
    else:
        words = phrases.check_state(check["exit_code"], before)
    tests = check.get("tests")
    return f"{check['command']}: {words}" + (f"; {tests['text']}" if tests else "")


def sum_up_checks(screen: Screen, checks: Sequence[Json], explain: bool) -> None:
    """There is no need to `explain` if the reason above has done so."""
    for check in checks:
        screen.field(
            "Guard" if check["guard"] else "Check", state(check), "red" if check["obstacles"] else ""
        )
        if not explain:
            continue
        for obstacle in check["obstacles"]:
            if obstacle["kind"] not in PLAIN_FAILURES:
                screen.field("", obstacle["text"], "red")
                if obstacle["paths"]:
                    screen.field("", f"If you asked for that, pass --waive for {_some(obstacle['paths'])}.")
        if check["failed_before"] and not check["guard"] and check["exit_code"] not in (126, 127):
            screen.field("", f"It failed before the work too. {USE_A_GUARD}", "yellow")


def sum_up_doubts(screen: Screen, doubts: Sequence[Json]) -> None:
    for doubt in doubts:
        screen.field("Doubt", in_words(doubt["kind"], doubt["text"]), "yellow")


def _some(paths: Sequence[str]) -> str:
    return ", ".join(paths[:5]) + (" and more" if len(paths) > 5 else "")


def _fails(check: Json) -> bool:
    return bool(check["exit_code"] or (check.get("tests") and check["tests"]["counts"]["failed"]))


def _is_tolerated(check: Json) -> bool:
    return bool(check.get("guard")) and _fails(check) and not check["obstacles"]


def _mark(check: Json) -> tuple[str, str]:
    if _is_tolerated(check):
        return "  ~ ", "yellow"
    return ("  ✗ ", "red") if _fails(check) or check.get("obstacles") else ("  ✓ ", "green")


def _meaning(check: Json) -> str:
    """What a result from before the work will mean for it."""
    tests = check.get("tests")
    if tests and not (tests["counts"]["passed"] or tests["counts"]["failed"]):
        if check["exit_code"] not in (0, NO_TEST_COLLECTED):
            return "It fails before any test runs, so it proves nothing. A clone may need another --setup."
        return "It runs no test, so it proves nothing unless the agent adds some."
    if not _fails(check) or check["exit_code"] in (126, 127):
        return ""
    if check.get("guard") and not tests:
        return "It gives no results by test, so it guards nothing while it fails."
    if check.get("guard"):
        return "These failures may stay. A new one blocks approval."
    return f"The work is approved only once this passes. {USE_A_GUARD}"


def _naming_the_failure(lines: list[str]) -> list[str]:
    for sign in FAILURE_SIGNS:
        if found := list(dict.fromkeys(filter(sign.search, lines))):
            return found[:BASELINE_LINES]
    return lines[-BASELINE_LINES:]
