"""What `doctor` looks at. Each examination returns what it found, or raises with the fix."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial

from app.agents.roster import Roster
from app.cli.client.address import local_service
from app.cli.client.api import Api
from app.cli.client.staleness import restart_advice
from app.cli.display import phrases
from app.core.failures import Fault
from app.core.goal import CHECKS_JUDGE
from app.core.options import SessionOptions
from app.core.text import count
from app.disk import disk_usage, full_disk_problem
from app.home import Home
from app.live.connection import refuse_old_redis
from app.sandbox.backends import sandbox_problem
from app.server.embedded_redis import EmbeddedRedis
from app.settings import Settings, load_settings
from app.workspace.admission import check_disk
from app.workspace.git.command import git_problem


def examinations() -> Iterator[tuple[str, Callable[[], str]]]:
    yield "Settings", _settings
    try:
        settings = load_settings()
    except Fault:
        return
    yield "Service", partial(_service, settings)
    if not settings.url or local_service(settings):  # else this machine's tools say nothing
        yield "Redis", partial(_redis, settings)
        yield "Disk", partial(_disk, settings)
        yield "Sandbox", partial(_sandbox, settings)
        yield "Git", _git
        yield "Agent", partial(_agents, settings)
        yield "Folder", partial(_folder, settings)


def _settings() -> str:
    file = Home(load_settings().home).settings_file
    return phrases.folder(str(file)) + ("" if file.exists() else " is absent, so the defaults apply")


def _service(settings: Settings) -> str:
    if not settings.url and (problem := full_disk_problem(settings.home)):
        raise Fault(problem)
    if not (settings.url or local_service(settings)):
        return "not running; the first `autopilot run` starts it"
    api = Api(settings)
    parts = api.readiness()
    log = f" See {api.home.log_file}" if not settings.url and api.home.log_file.exists() else ""
    if down := [name for name, state in parts.items() if state == "down"]:
        raise Fault(f"{api.url()} cannot reach its {' or '.join(down)}.{log}")
    api.first("/sessions")  # proves the token
    if not parts["workers"]:
        raise Fault(f"{api.url()} has no worker. `autopilot worker` starts one.{log}")
    if advice := restart_advice(settings):
        raise Fault(advice)
    return f"{api.url()}, with {count(parts['workers'], 'worker')}"


def _redis(settings: Settings) -> str:
    if settings.redis_url:
        refuse_old_redis(settings.redis_url)
        return "the one that redis_url names"
    redis = EmbeddedRedis(Home(settings.home))
    if not redis.answers() and redis.is_damaged():
        raise Fault(
            f"The data in {redis.folder} is damaged. `autopilot start` sets it aside: "
            "a turn that had started then goes to a person, and all else goes on."
        )
    return "embedded"


def _disk(settings: Settings) -> str:
    size, place = phrases.size(disk_usage(settings.home)), phrases.folder(str(settings.home))
    return f"{size} in {place}; `autopilot prune` frees what is not needed"


def _sandbox(settings: Settings) -> str:
    if problem := sandbox_problem(settings):
        raise Fault(problem)
    return "switched off: agents run unconfined" if settings.sandbox == "none" else "bubblewrap starts"


def _git() -> str:
    if problem := git_problem():
        raise Fault(problem)
    return str(shutil.which("git"))


def _agents(settings: Settings) -> str:
    roster = Roster(settings)
    agent = roster.choose_agent(None)
    reviewer = roster.choose_reviewer(None, agent)
    judge = roster.choose_judge(None, reviewer)
    for role, name in (("agent", agent), ("reviewer", reviewer), ("judge", judge)):
        if name != CHECKS_JUDGE:
            roster.require_usable(name, role, SessionOptions(os.getcwd(), agent, reviewer))
    return f"{agent}; reviewer: {reviewer}; judge: {judge}. Logins and keys were not tried."


def _folder(settings: Settings) -> str:
    return phrases.folder(check_disk(settings, SessionOptions(os.getcwd(), "", "")).workspace)
