"""A command that the service found by itself must never stand in the user's way."""

from dataclasses import replace

from app.core.comparison.compare import quoted
from app.core.doubts import Doubt
from app.core.evidence import CheckResult
from app.core.options import SessionOptions
from app.core.text import on_one_line

SAID_CHARS = 300


def ran_no_test(result: CheckResult) -> bool:
    """It failed, and before any test had a result."""
    counts = result.tests and result.tests.counts
    return bool(result.exit_code) and not (counts and (counts.passed or counts.failed))


def is_useless_guard(baseline: CheckResult, options: SessionOptions) -> bool:
    """One that fails before any test has run can get no worse, so it would only seem to protect."""
    return baseline.guard and baseline.command in options.project.found and ran_no_test(baseline)


def why_dropped(role: str, command: str, output: str) -> str:
    said = on_one_line(output.strip()[-SAID_CHARS:], SAID_CHARS)
    return (
        f"The {role} {quoted(command)} was found but failed, so it was dropped{f': {said}' if said else '.'}"
    )


def without(options: SessionOptions, command: str, why: str) -> SessionOptions:
    project = options.project
    if command not in project.found:
        return options

    def others(commands: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(each for each in commands if each != command)

    project = replace(project, found=others(project.found), problems=(*project.problems, why))
    return replace(options, guards=others(options.guards), setup=others(options.setup), project=project)


def unchecked(options: SessionOptions) -> Doubt:
    return Doubt("unchecked", " ".join(("No check ran.", *options.project.problems)))
