"""Time, money and tokens in words."""

from collections.abc import Callable, Mapping
from typing import Any


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
    return f"{minutes} min {rest} s".removesuffix(" 0 s") if minutes else f"{round(seconds, 1):g} s"


def dollars(amount: float) -> str:
    return f"${amount:.2g}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def spending(usage: Mapping[str, Any], goal: Mapping[str, Any] | None = None) -> str:
    """Of a usage and a goal as the API shows them."""
    budgets = goal or {}
    lower_bound = "at least: " if usage["incomplete"] and (usage["tokens"] or usage["cost_usd"]) else ""
    return lower_bound + ", ".join(
        (
            "tokens " + _share(usage["tokens"], budgets.get("token_budget"), "{:,}".format),
            "cost " + _share(usage["cost_usd"], budgets.get("cost_budget_usd"), dollars),
            "time " + _share(usage["seconds"], budgets.get("time_budget_s"), duration),
        )
    )


def _share(spent: float | None, budget: float | None, words: Callable[[float], str]) -> str:
    if spent is None:
        return f"unknown (budget {words(budget)})" if budget else "unknown"
    return f"{words(spent)} of {words(budget)}" if budget else words(spent)
