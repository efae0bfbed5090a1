"""Frees this worker's disk of what can be made again or is needed by no session. It removes no history."""

import time
from contextlib import suppress
from dataclasses import dataclass, field

import structlog

from app.core.failures import Fault, NotFound
from app.live.pools import announce_pools
from app.store.records import Session
from app.supervisor.service import Service
from app.workspace.snapshots.collector import collect

IDLE_DAYS = 14
PRUNE_EVERY_S = 3600

log = structlog.get_logger()


@dataclass
class Pruned:
    snapshot_bytes: int = 0
    package_bytes: int = 0
    clones: int = 0  # that had packages or caches to free
    problems: list[str] = field(default_factory=list)


def prune(service: Service, idle_days: float = IDLE_DAYS) -> Pruned:
    """One pass. What fails is named, and holds up nothing else."""
    pruned, home = Pruned(), service.settings.home
    for folder in sorted(home.glob("sessions/*/")):
        try:
            with suppress(NotFound):  # it is being deleted, or the database is older than the folder
                freed = _free_packages(service, folder.name, time.time() - idle_days * 86400)
                pruned.package_bytes += freed
                pruned.clones += bool(freed)
        except Fault as fault:
            pruned.problems.append(f"Session {folder.name}: {fault}")
    try:
        pruned.snapshot_bytes = collect(home)
    except Fault as fault:
        pruned.problems.append(str(fault))
    return pruned


def prune_when_due(service: Service) -> None:
    """The workers of one disk share the time of the last pass, and a restart keeps it."""
    announce_pools(service.redis, service.settings.pools)
    stamp = service.settings.home / "last-pruned"
    with suppress(FileNotFoundError):
        if 0 <= time.time() - stamp.stat().st_mtime < PRUNE_EVERY_S:
            return
    with suppress(OSError):  # a full disk is no reason not to prune
        stamp.touch()
    if (pruned := prune(service)) != Pruned():
        log.info("pruned", **vars(pruned))


def _free_packages(service: Service, session_id: str, idle_since: float) -> int:
    session = service.store.get(Session, session_id)
    if session.next_task or session.updated_at > idle_since:
        return 0

    def still_idle() -> bool:
        return service.store.get(Session, session_id).version == session.version

    return service.workspace(session.id, session.options).free_packages(still_idle)
