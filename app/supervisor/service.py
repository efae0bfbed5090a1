"""The parts that every use case works with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from app.agents.interface import Adviser, Agent
from app.agents.roster import Roster
from app.core.options import SessionOptions
from app.live.connection import Connection
from app.live.keeper import Keeper
from app.settings import Settings
from app.store.store import Store
from app.workspace.interface import Workspace


class Crew(Protocol):
    """A session's folder, and those who work in it."""

    @property
    def workspace(self) -> Workspace: ...

    def agent(self, name: str) -> Agent: ...

    def adviser(self, name: str) -> Adviser: ...


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    redis: Connection
    keeper: Keeper
    roster: Roster
    crew: Callable[[str, SessionOptions], Crew]
