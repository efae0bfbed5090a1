"""When a further run cannot help, and a person can."""

import shlex

from app.core.causes import Reason
from app.core.comparison.compare import quoted
from app.core.evidence import Evidence
from app.core.text import clip, some_of

RUNS_TO_GET_A_PROGRAM = 2  # the request may be to install it


def missing_program(evidence: Evidence) -> Reason | None:
    check = next((each for each in evidence.checks if each.lacks_program), None)
    if check is None:
        return None
    return Reason(
        "program_missing",
        f"{quoted(check.command)} still cannot find its program: {clip(check.output.strip(), 300)}\n"
        "Correct the command, or install the program. `autopilot check` tries one as the service runs it.",
    )


def missing_waiver(evidence: Evidence) -> Reason | None:
    if not evidence.needs_only_waivers:
        return None
    paths = evidence.paths_to_waive
    flags = " ".join(f"--waive {shlex.quote(path)}" for path in paths[:10])
    return Reason(
        "needs_waiver",
        f"The work changes what your tests expect, and there is no reviewer or model judge to allow that: "
        f"{some_of(paths)}. If it is what you asked for, resume the goal with {flags}",
    )
