"""An ACP agent's errors, told apart by whether waiting mends them. Only a structured error is a limit."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from acp import RequestError

from app.agents.notices import noticed_limit
from app.agents.program import Program
from app.agents.report import Report
from app.core.failures import ContextTooLong, Fault, Outage, Unreachable, UsageLimit
from app.llm.refusals import is_flagged, is_out_of_credit, is_too_large, will_reset

AUTH_REQUIRED, QUOTA_EXCEEDED, OVERLOADED = -32000, -32003, -32004
TOO_MANY_REQUESTS = 429  # Gemini CLI gives the HTTP status as the error's code, or else 500
PASSING_KINDS = ("overloaded", "server_error")  # Claude Code's `errorKind`
LASTING_CODEX_ERRORS = ("cyberPolicy", "misalignmentPolicyViolation", "badRequest", "modelNotFound")

# Codex and opencode signal that a model call failed, but not why. The words of such an error tell the rest.
_LASTING = re.compile(
    r"(status|HTTP|error):? 40[0-4]\b|invalid_request|bad request|unauthori[sz]ed|forbidden|authenticat"
    r"|(invalid|incorrect|missing|no) (x-)?api[ -]key|not found|does not exist|not supported|too long"
    r"|insufficient|billing",
    re.IGNORECASE,
)
_LIMITED = re.compile(r"\b429\b|too many requests|(rate|usage).?limit|quota|resource.exhausted", re.I)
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
    if "codexErrorInfo" in data:  # its words come as a reply
        said = report.safe(report.reply, 1500) or said
    if limit := noticed_limit(program, report, said):
        return limit
    if kind == "context_full" or data.get("errorName") == "ContextOverflowError":
        return ContextTooLong(f"{agent} failed: {said}")
    if kind == "lasting":  # the built-in agent has named the cause already
        return Fault(f"{agent} failed: {said}")
    reset = _reset_time(data)
    if not reset and (refusal := _refusal(agent, said)):
        return refusal
    if error.code in (QUOTA_EXCEEDED, TOO_MANY_REQUESTS) or kind == "rate_limit":
        return UsageLimit(f"{agent} must wait: {said}", reset or quota_reset)
    if error.code == OVERLOADED or kind in PASSING_KINDS:
        return (Unreachable if _REFUSED.search(said) else Outage)(f"{agent} must wait: {said}", reset)
    is_model_call = data.get("errorName") == "APIError" or "codexErrorInfo" in data  # opencode, Codex
    is_model_call |= 500 <= error.code < 600
    if is_model_call and data.get("codexErrorInfo") not in LASTING_CODEX_ERRORS:
        return failed_model_call(program, said)
    return Fault(f"{agent} failed: {said}")


def failed_model_call(program: Program, said: str) -> Fault | Outage:
    model = f"The model of the agent {program.name!r}"
    message = f"{model} failed: {said}"
    if _REFUSED.search(said):
        return Unreachable(message)
    if refusal := _refusal(model, said):
        return refusal
    is_limit = bool(_LIMITED.search(said))
    if _LASTING.search(said) and not (is_limit and will_reset(said)):
        return Fault(message)
    return UsageLimit(message) if is_limit else Outage(message)


def _refusal(who: str, said: str) -> Fault | None:
    """These may come as a 429, and no wait mends them."""
    if is_too_large(said):
        return ContextTooLong(f"{who} was sent more than it takes: {said}")
    if is_out_of_credit(said):
        return Fault(f"{who} has no credit left ({said}). Add credit to the account, or use another agent.")
    return Fault(f"{who} was refused by its provider: {said}") if is_flagged(said) else None


def _reset_time(data: dict[str, Any]) -> float | None:
    match data:
        case {"resetsAt": str(moment)}:
            with suppress(ValueError):
                return datetime.fromisoformat(moment).timestamp()
        case {"rateLimit": {"status": "rejected", "resetsAt": int(seconds) | float(seconds)}}:
            return seconds
    return None
