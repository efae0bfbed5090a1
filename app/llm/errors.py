"""A provider's errors, told apart by whether waiting mends them."""

import re
import time
from urllib.parse import urlsplit

from pydantic_ai import exceptions as errors

from app.core.failures import ContextTooLong, Fault, Outage, Unreachable, UsageLimit
from app.core.text import clean, clip, redact
from app.llm.endpoint import CONNECT_TIMEOUT_S, REPLY_TIMEOUT_S, Endpoint
from app.llm.refusals import is_out_of_credit, is_too_large, will_reset

LONGEST_DETAIL = 600
TOOLS_NAMED = re.compile(r"(?i)\btool|function.call")
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def may_lack_tools(error: Exception, endpoint: Endpoint) -> bool:
    """Servers have no common way to say so, so any plain refusal may mean it."""
    if not isinstance(error, errors.ModelHTTPError) or isinstance(error, errors.ModelQuotaExceededError):
        return False
    refused = error.status_code in (400, 422) or TOOLS_NAMED.search(_detail(error, endpoint))
    return bool(refused) and not isinstance(explain(error, endpoint), ContextTooLong)


def explain(error: Exception, endpoint: Endpoint) -> Fault | Outage:
    model = f"The model {endpoint.label!r}"
    status = error.status_code if isinstance(error, errors.ModelHTTPError) else 0
    said = f"{f'HTTP {status}: ' if status else ''}{_detail(error, endpoint)}"
    is_spent = isinstance(error, errors.ModelQuotaExceededError) and not will_reset(said)
    if is_spent or status == 402 or is_out_of_credit(said):
        return Fault(f"{model} has no credit left ({said}). Add credit to the account, or use another model.")
    too_long = status == 413 or (
        status in (400, 429, 500) and is_too_large(said)
    )  # each server has its own code
    if isinstance(error, errors.ModelContextWindowExceededError) or too_long:
        return ContextTooLong(
            f"{model} was sent more than its context holds ({said}). Use a model with a larger context."
        )
    if status in (401, 403):
        table = f"api_key_env in [models.{endpoint.label}]"
        fix = f"Check the key in {endpoint.key_variable}" if endpoint.key else f"Set {table}"
        return Fault(f"{model} refused access ({said}). {fix}.")
    if isinstance(error, errors.ModelNotFoundError) or status == 404:
        return Fault(f"{model} was not found ({said}). Check the name {endpoint.model!r} and the base URL.")
    if isinstance(error, errors.ModelConnectionError):
        return _connection_failure(error, endpoint, model, said)
    if isinstance(error, errors.ModelAPIError):
        until = None if error.retry_after is None else time.time() + error.retry_after
        if isinstance(error, errors.ModelRateLimitError) or status == 429:
            return UsageLimit(f"{model} is rate limited ({said}).", until)
        passing = errors.ModelUnavailableError | errors.ModelServerError | errors.ModelRequestTimeout
        if isinstance(error, passing) or status in (408, 409) or status >= 500:
            return Outage(f"{model} is unavailable ({said}).", until)
    if status:
        return Fault(f"{model} refused the request ({said}).")
    return Fault(f"{model} gave no usable reply ({said}). Check its name and its base URL.")


def _connection_failure(
    error: errors.ModelConnectionError, endpoint: Endpoint, model: str, said: str
) -> Outage:
    url = urlsplit(endpoint.base_url or "")
    place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}" if url.netloc else endpoint.provider
    connecting, timed_out = error.phase == "connect", isinstance(error, errors.ModelTimeoutError)
    lost_s = (CONNECT_TIMEOUT_S if connecting else REPLY_TIMEOUT_S) if timed_out else 0
    # Silence from afar is the network's. On this machine it is a wrong address, as https for http.
    if connecting and (not timed_out or url.hostname in THIS_MACHINE):
        advice = "Start its server, or correct its base URL."
        return Unreachable(f"{model} cannot be reached at {place} ({said}). {advice}", lost_s=lost_s)
    return Outage(f"{model} at {place} timed out or dropped the connection ({said}).", lost_s=lost_s)


def _detail(error: Exception, endpoint: Endpoint) -> str:
    detail = getattr(error, "body", None)
    if isinstance(detail, list) and len(detail) == 1:  # as Google sends it
        [detail] = detail
    while isinstance(detail, dict) and (inner := detail.get("message") or detail.get("error")):
        detail = inner
    if isinstance(error, errors.ModelConnectionError):
        cause: BaseException = error
        while cause.__cause__:  # the SDK says only "Connection error."
            cause = cause.__cause__
        detail = detail or str(cause)
    return clean(clip(redact(str(detail or error), endpoint.secrets), LONGEST_DETAIL))
