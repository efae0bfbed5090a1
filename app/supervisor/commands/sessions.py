"""Creating and changing sessions."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from app.core.failures import Conflict, Unavailable
from app.core.goal import CHECKS_JUDGE
from app.core.options import Project, SessionOptions
from app.project.project_file import KEYS
from app.store.records import Receipt, Session, new_id
from app.supervisor.commands import limits
from app.supervisor.record.outbox import relay, relayed_transaction, restore
from app.supervisor.record.updates import earlier_result
from app.supervisor.service import Service
from app.workspace.admission import admit


def create_session(service: Service, receipt: Receipt | None = None, **given: Any) -> Session:
    agent = service.roster.choose_agent(given.pop("agent", None))
    reviewer = service.roster.choose_reviewer(given.pop("reviewer", None), agent)
    project = Project(unread=tuple(each for each in KEYS if each not in given))
    options = _admitted(service, SessionOptions(agent=agent, reviewer=reviewer, project=project, **given))
    session = Session(new_id(), options, options.workspace, options.pool)
    if earlier := earlier_result(service.store.add_session(session, receipt), receipt):
        return service.store.get(Session, earlier)
    with suppress(Unavailable):  # only a head start for the first turn
        relay(service, restore(service, session.id))
    return session


def change_session(service: Service, session_id: str, **changes: Any) -> Session:
    """A running turn keeps the options that it started with."""
    if "reviewer" in changes:
        agent = service.store.get(Session, session_id).options.agent
        changes["reviewer"] = service.roster.choose_reviewer(changes["reviewer"], agent)
    admitted = _admitted(service, replace(service.store.get(Session, session_id).options, **changes))
    changes = {name: getattr(admitted, name) for name in changes}  # with real paths, as at its creation
    with relayed_transaction(service, session_id, "change_session") as tx:
        options, goal = tx.session.options.changed_by_user(changes), tx.live_goal()
        if (
            goal
            and goal.judge == CHECKS_JUDGE
            and not (options.named_commands or goal.checks or goal.subgoals)
        ):
            raise Conflict("cannot be emptied while a goal is judged by them.", "checks")
        tx.set(options=options)
        tx.index_metadata()
    return tx.session


def require_usable(service: Service, name: str, field: str, options: SessionOptions) -> None:
    """What another pool's machines have is found out there, when the turn starts."""
    if options.pool in service.settings.pools:
        service.roster.require_usable(name, field, options)


def _admitted(service: Service, options: SessionOptions) -> SessionOptions:
    settings = service.settings
    options = admit(settings, replace(options, sandbox=options.sandbox and settings.sandbox != "none"))
    limits.check_count(settings, "max_rounds_limit", "max_rounds", options.max_rounds)
    require_usable(service, options.agent, "agent", options)
    if options.autopilot:
        require_usable(service, options.reviewer, "reviewer", options)
    return options
