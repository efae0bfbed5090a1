"""From a command's flags to a session with work in it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from app.cli.client.address import local_service
from app.cli.client.api import Api, Json, Refused
from app.cli.client.lookup import find_session
from app.cli.client.staleness import restart_advice
from app.cli.client.stream import position
from app.cli.commands.options import Output, SessionFlags
from app.cli.display import phrases, summaries
from app.cli.display.screen import Screen, print_json
from app.cli.following import Follower, Work
from app.cli.interrupts import deferred_interrupt
from app.cli.unconfined import obtain_consent
from app.core.failures import Fault
from app.core.options import OPTIONS
from app.sandbox.backends import sandbox_problem

Submit = Callable[[Api, Json], Work]


def start_work(flags: SessionFlags, output: Output, submit: Submit) -> None:
    """In a new session, or in the one that the flags name."""
    api = Api.connect(start=True)
    with _advising_restart(api):
        session = _changed_session(api, flags) if flags.continues else _new_session(api, flags)
    add_work(api, session, output, submit, is_new=not flags.continues)


def add_to_options(api: Api, session: Json, **more: Sequence[str]) -> None:
    if lists := {
        name: list(dict.fromkeys([*session[name], *added])) for name, added in more.items() if added
    }:
        api.call("PATCH", f"/sessions/{session['id']}", lists)
        session |= lists


def add_work(api: Api, session: Json, output: Output, submit: Submit, is_new: bool = False) -> None:
    after = 0 if is_new or output.detach else position(api, session["id"])
    with deferred_interrupt() as interrupt:
        try:
            with _advising_restart(api):
                work = submit(api, session)
        except Refused:
            if is_new:  # or an empty session would be the folder's latest
                with suppress(Fault):
                    api.call("DELETE", f"/sessions/{session['id']}")
            raise
        screen = Screen(stderr=output.as_json)
        summaries.introduce(screen, session, work.goal)
        if advice := restart_advice(api.settings):
            Screen(stderr=True).say(advice, "yellow")
        if interrupt.is_set() or not output.detach:
            Follower(api, session, work, after, output.as_json).follow(interrupt)
    if output.as_json:
        print_json(work.turn or work.goal)
    screen.commands(f"autopilot watch {phrases.short_id(session)}")


def _new_session(api: Api, flags: SessionFlags) -> Json:
    is_local = _runs_here(api, flags.fields.get("pool", "default"))
    fields = {"workspace": os.getcwd(), "discover": True, **flags.fields}
    fields["env"] = flags.variables(with_shell=is_local)
    session = api.post("/sessions", **fields)
    # Only the session tells whether this service uses its sandbox at all.
    if is_local and session["sandbox"] and (problem := sandbox_problem(api.settings)):
        api.call("DELETE", f"/sessions/{session['id']}")
        obtain_consent(api.home, problem)
        session = api.post("/sessions", **fields, sandbox=False)
    return session


def _changed_session(api: Api, flags: SessionFlags) -> Json:
    changes = {name: value for name, value in flags.fields.items() if name != "discover"}
    session = find_session(api, flags.session, changes.pop("workspace", None))
    for name, option in OPTIONS.items():
        if option.fixed and name in changes and changes.pop(name) != session[name]:
            flag = option.flag.split()[0]
            raise click.UsageError(f"{flag} cannot change in a session that exists. Start a new one.")
    if "network" in changes:  # a refusal's hint names only the next host
        changes["network"] = list(dict.fromkeys([*session["network"], *changes["network"]]))
    if flags.env:
        changes["env"] = flags.variables(with_shell=_runs_here(api, session["pool"]))
    return api.call("PATCH", f"/sessions/{session['id']}", changes) if changes else session


def _runs_here(api: Api, pool: str) -> bool:
    return pool in api.settings.pools and local_service(api.settings) is not None


@contextmanager
def _advising_restart(api: Api) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if advice := restart_advice(api.settings):
            raise Refused(f"{refusal}\n{advice}") from None
        raise
