"""What one prompt spent, from the parts of its response that the protocol has not settled yet."""

from contextlib import suppress
from typing import Any

Tokens = tuple[int, int]  # input and output

_CLAUDES_INPUTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def tokens(response: Any, before: Tokens | None = None, after: Tokens | None = None) -> Tokens | None:
    """The fullest count: `usage` leaves out subagents, and after a resume so do the rows by model.

    `before` and `after` are the conversation's running totals.
    """
    counts = [_count(response.get("usage")) if isinstance(response, dict) else None]
    match response:
        case {"_meta": {"quota": {"model_usage": [_, *_] as models}}}:
            with suppress(LookupError, TypeError):
                rows = [_count(each["token_count"]) or (0, 0) for each in models]
                counts.append((sum(row[0] for row in rows), sum(row[1] for row in rows)))
    if before and after and after[0] >= before[0] and after[1] >= before[1]:
        counts.append((after[0] - before[0], after[1] - before[1]))
    return max((each for each in counts if each and any(each)), key=sum, default=None)


def running_total(message: Any) -> Tokens | None:
    """Of a whole conversation with its subagents, from Claude Code's own result."""
    with suppress(LookupError, TypeError, AttributeError):
        if models := message["modelUsage"].values():
            read = sum(each.get(name) or 0 for each in models for name in _CLAUDES_INPUTS)
            return read, sum(each["outputTokens"] for each in models)
    return None


def _count(usage: Any) -> Tokens | None:
    """Agents disagree on whether `inputTokens` includes the cache, but not on the total."""
    match usage:
        case {"totalTokens": int(total), "outputTokens": int(output)} if 0 <= output < total:
            return total - output, output
    return None


def list_price(response: Any) -> float | None:
    """For an agent that names its models and no cost, as Codex does."""
    match response:
        case {"_meta": {"quota": {"model_usage": [_, *_] as models}}}:
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                return sum(_price(each["model"], each["token_count"]) for each in models)
    return None


def _price(model: str, count: dict[str, int]) -> float:
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=count["totalTokens"] - count["outputTokens"],
        cache_read_tokens=count.get("cachedInputTokens"),
        output_tokens=count["outputTokens"],
    )
    return float(genai_prices.calc_price(usage, model).total_price)
