"""The words in which providers refuse a request, for errors that reach us without a code."""

import re

# A 429 may say so too: of a request that is larger than a whole minute's allowance.
_TOO_LARGE = re.compile(
    r"context[ _](size|length|window)|(prompt|input) is too long|request too large"
    r"|input token count.{0,40} exceeds|maximum prompt length|too large to compact",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credits?)|credit balance|check your plan and billing", re.IGNORECASE
)
# Google words a quota that resets as OpenAI words an empty account, and then adds one of these.
_RESETS = re.compile(r"rate.limits|retry in|try again|resource.exhausted|quota will reset", re.IGNORECASE)
_FLAGGED = re.compile(r"(usage|content|content management) polic|\bflagged\b", re.IGNORECASE)


def is_too_large(said: str) -> bool:
    return bool(_TOO_LARGE.search(said))


def is_out_of_credit(said: str) -> bool:
    return bool(_NO_CREDIT.search(said)) and not will_reset(said)


def will_reset(said: str) -> bool:
    return bool(_RESETS.search(said))


def is_flagged(said: str) -> bool:
    return bool(_FLAGGED.search(said))
