"""What `doctor` looks at. Each examination returns what it found, or raises with the fix."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from tempfile import TemporaryDirectory

import click

from app.agents.roster import Roster
from app.cli.client.address import local_service
from app.cli.client.api import Api
from app.cli.client.staleness import restart_advice
from app.cli.display import phrases
from app.cli.interrupts import deferred_interrupt
from app.core.failures import Fault, Outage, Refusal, Stopped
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
lazy from app.supervisor.maintenance.notifications import check_targets
lazy from app.workspace.folder import Folder


def examinations(tried_agent: str | None) -> Iterator[tuple[str, Callable[[], str]]]:
    """With `tried_agent`, prompts are sent. An empty name stands for the usual agent."""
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
        if settings.notify:
            yield "Notify", partial(_notify, settings)
        yield "Agent", partial(_agents, settings, tried_agent)
        yield "Folder", partial(_folder, settings)
        if tried_agent is not None:
            yield from (("Prompt", partial(_prompt, settings, it)) for it in _to_try(settings, tried_agent))
    elif tried_agent is not None:
        yield "Prompt", _elsewhere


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
    return (
        "switched off: agents run unconfined" if settings.sandbox == "none" else f"{settings.sandbox} starts"
    )


def _notify(settings: Settings) -> str:
    check_targets(settings)
    return ", ".join(settings.notify)


def _git() -> str:
    if problem := git_problem():
        raise Fault(problem)
    return str(shutil.which("git"))


def _roles(roster: Roster, agent: str | None) -> tuple[str, str, str]:
    agent = roster.choose_agent(agent)
    reviewer = roster.choose_reviewer(None, agent)
    return agent, reviewer, roster.choose_judge(None, reviewer)


def _agents(settings: Settings, tried_agent: str | None) -> str:
    roster = Roster(settings)
    roster.with_fallbacks(list(settings.agents))  # every table, also one that no default leads to
    agent, reviewer, judge = _roles(roster, tried_agent)
    for role, name in (("agent", agent), ("reviewer", reviewer), ("judge", judge)):
        if name != CHECKS_JUDGE:
            roster.require_usable(name, role, SessionOptions(os.getcwd(), agent, reviewer))
    untried = " `autopilot doctor --agent` tries their logins and keys." if tried_agent is None else ""
    return f"{', then '.join(roster.lineup(agent))}; reviewer: {reviewer}; judge: {judge}.{untried}"


def _to_try(settings: Settings, agent: str) -> list[str]:
    roster = Roster(settings)
    try:
        return roster.with_fallbacks([each for each in _roles(roster, agent) if each != CHECKS_JUDGE])
    except Fault, Refusal:
        return []  # the line on the agent has the cause


def _prompt(settings: Settings, name: str) -> str:
    """In an empty folder, so that no code of the user's is sent."""
    if problem := sandbox_problem(settings):
        raise Fault(f"{name} was not tried. {problem}")
    Home(settings.home).create()
    with TemporaryDirectory() as empty, deferred_interrupt() as interrupt:
        folder = Folder(settings, secrets.token_hex(10), SessionOptions(os.path.realpath(empty), name, name))
        try:
            return f"answered by {Roster(settings).try_out(name, folder, interrupt)}"
        except Outage as outage:
            raise Fault(str(outage)) from None
        except Stopped:
            raise click.Abort from None
        finally:
            folder.remove(True)


def _elsewhere() -> str:
    raise Fault("The agents run where the service does. Run `autopilot doctor --agent` there.")


def _folder(settings: Settings) -> str:
    return phrases.folder(check_disk(settings, SessionOptions(os.getcwd(), "", "")).workspace)
