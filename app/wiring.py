"""Builds the parts, once for each process. Nothing connects until it is used."""

from functools import partial

from app.agents.roster import Roster
from app.live.connection import Connection
from app.live.heartbeats import Heartbeats
from app.settings import Settings
from app.store.database import open_database
from app.store.store import Store
from app.supervisor.service import Service
from app.workspace.folder import Folder


def build_service(settings: Settings) -> Service:
    redis, roster = Connection(settings.effective_redis_url), Roster(settings)
    store = Store(open_database(settings))
    return Service(settings, store, redis, Heartbeats(redis), roster, partial(Folder, settings))
