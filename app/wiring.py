"""Builds the parts, once for each process. Nothing connects until it is used."""

from dataclasses import dataclass
from functools import partial

from app.agents.interface import Adviser, Agent
from app.agents.roster import Roster
from app.core.options import SessionOptions
from app.live.connection import Connection
from app.live.keeper import Keeper
from app.settings import Settings
from app.store.database import open_database
from app.store.store import Store
from app.supervisor.service import Service
from app.workspace.folder import Folder


@dataclass(frozen=True)
class RealCrew:
    roster: Roster
    workspace: Folder

    def agent(self, name: str) -> Agent:
        return self.roster.agent(name, self.workspace)

    def adviser(self, name: str) -> Adviser:
        return self.roster.adviser(name, self.workspace)


def build_service(settings: Settings) -> Service:
    redis, roster = Connection(settings.effective_redis_url), Roster(settings)
    store = Store(open_database(settings))
    return Service(settings, store, redis, Keeper(redis), roster, partial(_crew, settings, roster))


def _crew(settings: Settings, roster: Roster, session_id: str, options: SessionOptions) -> RealCrew:
    return RealCrew(roster, Folder(settings, session_id, options))
