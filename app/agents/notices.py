"""Limits that an agent tells of only in words, which its table's `limit_pattern` matches."""

from app.agents.program import Program
from app.agents.report import Report
from app.core.failures import UsageLimit
from app.core.text import without_colour

NOTICE_CHARS = 2000  # a notice ends the output. What comes earlier is the work, which may speak of limits


def noticed_limit(program: Program, report: Report, *outputs: str) -> UsageLimit | None:
    if program.limit_pattern is None:
        return None
    for output in outputs:
        ending = without_colour(output[-NOTICE_CHARS:]).replace("\r\n", "\n")
        if found := program.limit_pattern.search(ending):
            notice = ending[ending.rfind("\n", 0, found.start()) + 1 :].strip()
            return UsageLimit(f"The agent {program.name!r} reported a limit: {report.safe(notice, 500)}")
    return None
