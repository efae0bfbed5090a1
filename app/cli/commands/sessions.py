"""`ls`, `report`, `show` and `rm`."""

from itertools import islice
from pathlib import Path

import click

from app.cli.commands import options
from app.cli.commands.inputs import read_label
lazy from app.cli.client.api import Api
lazy from app.cli.client.lookup import find_session, latest_turn, with_children
lazy from app.cli.client.shown_plans import forget_shown, note_shown
lazy from app.cli.display.listings import describe_session, list_sessions
lazy from app.cli.display.screen import Screen, print_json

SHOWN_TURNS = 10


@click.command()
@click.option("--here", is_flag=True, help="Only this folder's.")
@click.option(
    "--status",
    type=click.Choice(["idle", "running", "waiting", "needs_human"]),
    help="Only those in this state. An idle one is listed by how its work ended.",
)
@options.repeatable("--meta", metavar="NAME=VALUE", help="Only those with this label.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", default=20, help="Default: 20.")
@options.json_option
def ls(here: bool, status: str | None, meta: tuple[str, ...], limit: int, as_json: bool) -> None:
    """List sessions, newest first."""

    labels = ["=".join(read_label(each)) for each in meta]
    wanted = {"status": status, "workspace": Path.cwd() if here else None, "metadata": labels}
    # A subgoal may be in a state that its parent is not in.
    api, query = Api.connect(), wanted | {"top_level": None if status else "true"}
    found = list(islice(api.items("/sessions", limit=min(limit + 1, 1000), **query), limit + 1))
    shown = with_children(api, found[:limit], status)
    if as_json:
        print_json(shown)
    elif found:
        list_sessions(Screen(), shown)
    elif any(wanted.values()):
        click.echo("No session matches. `autopilot ls` lists them all.", err=True)
    else:
        click.echo('No sessions. `autopilot run "PROMPT"` starts one.', err=True)
    if len(found) > limit:
        click.echo("There are more. --limit shows them.", err=True)


@click.command()
@options.session_argument
def report(session: str | None) -> None:
    """Print what was proven and what to look at, as Markdown."""

    api = Api.connect()
    click.echo(api.fetch("GET", f"/sessions/{find_session(api, session)['id']}/report"), nl=False)


@click.command()
@options.session_argument
@options.json_option
def show(session: str | None, as_json: bool) -> None:
    """Show a session: its turns, goal, plan and what it needs."""

    api = Api.connect()
    found = find_session(api, session)
    turns = api.get(f"/sessions/{found['id']}/turns", order="newest", limit=SHOWN_TURNS)["items"][::-1]
    goal = api.first("/goals", session_id=found["id"])
    if as_json:
        print_json({**found, "turns": turns, "goal": goal})
    else:
        describe_session(Screen(), found, turns, latest_turn(api, found, reversed(turns)), goal)
    if plan := found["pending_plan"]:
        note_shown(api.home, found["id"], plan["generation"])


@click.command()
@click.argument("sessions", metavar="SESSION...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Even if it is working, or its clone has the only copy of work.")
def rm(sessions: tuple[str, ...], force: bool) -> None:
    """Delete sessions and their history, leaving your files."""

    api = Api.connect(start=True)
    for session_id in dict.fromkeys([find_session(api, each)["id"] for each in sessions]):
        api.call("DELETE", f"/sessions/{session_id}", query={"force": "true" if force else None})
        forget_shown(api.home, session_id)
        click.echo(f"Deleted {session_id}.")
