"""Which of the agents that the user named works next, when some have reached a usage limit."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.core.failures import Outage, UsageLimit

PASSED_OVER_S = 900.0  # an agent that states no reset, while another is free


@dataclass(frozen=True, slots=True)
class Limit:
    agent: str
    reason: str
    until: float
    stated: bool  # by the agent; else `until` is a guess

    @classmethod
    def of(cls, agent: str, reached: UsageLimit, now: float) -> Limit:
        if reached.until and reached.until > now:
            return cls(agent, str(reached), reached.until, stated=True)
        return cls(agent, str(reached), now + PASSED_OVER_S, stated=False)


def agents_to_try(lineup: Sequence[str], limits: Sequence[Limit], now: float) -> list[str]:
    """The free ones, then those whose limit may be over. With neither, all: a plan may have been raised."""
    limited = {each.agent: each for each in limits if each.until > now}
    free = [name for name in lineup if name not in limited]
    unsure = [name for name in lineup if name in limited and not limited[name].stated]
    return [*free, *unsure] or list(lineup)


def with_limit(limits: Sequence[Limit], limit: Limit) -> tuple[Limit, ...]:
    return (*without_limit(limits, limit.agent), limit)


def without_limit(limits: Sequence[Limit], agent: str) -> tuple[Limit, ...]:
    return tuple(each for each in limits if each.agent != agent)


def all_limited(limits: Sequence[Limit]) -> Outage:
    """It lasts until the earliest reset. If no agent states one, it is waited out with back-off."""
    until = min(each.until for each in limits) if any(each.stated for each in limits) else None
    return Outage("\n".join(("Every agent is at its limit.", *(each.reason for each in limits))), until)
