"""An ACP agent's errors, told apart by whether waiting mends them. Only a structured error is a limit."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from acp import RequestError

from app.agents.program import Program
from app.agents.report import Report
from app.core.failures import Fault, Outage, Unreachable

AUTH_REQUIRED, QUOTA_EXCEEDED, OVERLOADED = -32000, -32003, -32004
PASSING_KINDS = ("rate_limit", "overloaded", "server_error")  # Claude Code's `errorKind`

# Codex and opencode signal that a model call failed, but not why. Words can only rule waiting out.
_LASTING = re.compile(
    r"(status|HTTP|error):? 40[0-4]\b|invalid_request|bad request|unauthori[sz]ed|forbidden|authenticat"
    r"|(invalid|incorrect|missing|no) (x-)?api[ -]key|not found|does not exist|not supported|credit balance"
    r"|insufficient|billing|context (window|length|size)|too long",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"ECONNREFUSED|connection ?refused|(unable to|cannot) connect|error sending request", re.I
)


def explain(
    error: RequestError, program: Program, report: Report, quota_reset: float | None
) -> Fault | Outage:
    data = error.data if isinstance(error.data, dict) else {}
    kind = data.get("errorKind")
    said = report.safe(" ".join(str(each) for each in (error, data.get("details")) if each), 1500)
    said = said.removeprefix("Internal error: ")
    agent = f"The agent {program.name!r}"
    if error.code == AUTH_REQUIRED:
        return Fault(f"{agent} is not logged in, or its key was refused ({said}). {program.login}.")
    if kind == "unreachable":
        return Unreachable(f"{agent} must wait: {said}")
    if error.code in (QUOTA_EXCEEDED, OVERLOADED) or kind in PASSING_KINDS:
        outage = Unreachable if _REFUSED.search(said) else Outage
        is_limit = error.code == QUOTA_EXCEEDED or kind == "rate_limit"
        return outage(f"{agent} must wait: {said}", _reset_time(data) or (quota_reset if is_limit else None))
    if data.get("errorName") == "APIError":  # opencode
        return failed_model_call(program, said)
    if "codexErrorInfo" in data:  # its words come as a reply
        return failed_model_call(program, report.safe(report.reply, 1500) or said)
    return Fault(f"{agent} failed: {said}")


def failed_model_call(program: Program, said: str) -> Fault | Outage:
    message = f"The model of the agent {program.name!r} failed: {said}"
    if _REFUSED.search(said):
        return Unreachable(message)
    return Fault(message) if _LASTING.search(said) else Outage(message)


def _reset_time(data: dict[str, Any]) -> float | None:
    match data:
        case {"resetsAt": str(moment)}:
            with suppress(ValueError):
                return datetime.fromisoformat(moment).timestamp()
        case {"rateLimit": {"status": "rejected", "resetsAt": int(seconds) | float(seconds)}}:
            return seconds
    return None
