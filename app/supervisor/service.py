"""The parts that every use case works with."""

from dataclasses import dataclass

from app.agents.roster import Roster
from app.live.connection import Connection
from app.live.heartbeats import Heartbeats
from app.settings import Settings
from app.store.store import Store
from app.workspace.interface import WorkspaceFactory


@dataclass(frozen=True)
class Service:
    settings: Settings
    store: Store
    redis: Connection
    heartbeats: Heartbeats
    roster: Roster
    workspace: WorkspaceFactory
