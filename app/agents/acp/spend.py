"""What one prompt spent, from the parts of its response that the protocol has not settled yet."""

from contextlib import suppress
from typing import Any


def tokens(response: Any) -> tuple[int, int] | None:
    """Input and output. Agents disagree on whether `inputTokens` includes the cache, but not on the total."""
    match response:
        case {"usage": {"totalTokens": int(total), "outputTokens": int(output)}} if 0 <= output < total:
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
