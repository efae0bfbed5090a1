"""A reviewer or judge with fallbacks. The working agent's are in the turn's state, so that they last."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event

from app.agents.interface import Adviser, Question, Reply
from app.core.failures import UsageLimit
from app.core.fallback import Limit, all_limited
from app.core.usage import Usage


@dataclass(frozen=True)
class AdviserWithFallbacks:
    advisers: Mapping[str, Adviser]  # by name, in the order in which they are asked

    @property
    def at_once(self) -> int:
        return min(each.at_once for each in self.advisers.values())

    def warm_up(self) -> None:
        for each in self.advisers.values():
            each.warm_up()

    def context_tokens(self, stop: Event) -> int | None:
        return min(filter(None, (each.context_tokens(stop) for each in self.advisers.values())), default=None)

    def ask(self, question: Question, spend: Callable[[Usage], None], stop: Event) -> Reply:
        limits = []
        for name, adviser in self.advisers.items():
            try:
                return adviser.ask(question, spend, stop)
            except UsageLimit as reached:
                limits.append(Limit.of(name, reached, time.time()))
        raise all_limited(limits)
