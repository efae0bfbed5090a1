"""Who carried out a run: the agent, its model, and what pays for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Payer = Literal["login", "key"]

MOST_PERFORMERS = 6
_PAYERS = {"login": "paid by your login", "key": "paid by an API key", None: ""}


@dataclass(frozen=True, slots=True)
class Performer:
    """None means that the agent does not say."""

    agent: str
    model: str | None = None
    effort: str | None = None
    paid_by: Payer | None = None

    def __str__(self) -> str:
        who = f"{self.agent} on {self.model}" if self.model else self.agent
        return ", ".join(filter(None, (who, self.effort and f"effort {self.effort}", _PAYERS[self.paid_by])))


def with_performers(known: Sequence[Performer], more: Sequence[Performer]) -> tuple[Performer, ...]:
    """Each once, the latest last."""
    return (*(each for each in known if each not in more), *more)[-MOST_PERFORMERS:]
