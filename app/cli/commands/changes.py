"""`diff`, `pr`, `take` and `rollback`."""

import os
import sys
from pathlib import Path

import click
lazy from rich.text import Text

from app.cli.commands import options
from app.cli.display.inert import escaped
from app.cli.exit_codes import Exit
from app.core.failures import Fault
lazy from app.cli.client.api import Api, Refused
lazy from app.cli.client.lookup import find_session, numbered_turn
lazy from app.cli.display import phrases
lazy from app.cli.display.screen import Screen
lazy from app.cli.display.summaries import sum_up_rollback
lazy from app.cli.sending import send
lazy from app.workspace.git.command import git
lazy from app.workspace.git.take import CloneBranch
lazy from app.workspace.git.users_git import path_outside
lazy from app.workspace.layout import is_git_url

LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.session_argument
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Only that turn.")
@click.option("--stat", is_flag=True, help="Only each file's count of changed lines.")
def diff(session: str | None, turn: int | None, stat: bool) -> None:
    """Print what the agent changed, as a patch."""

    api = Api.connect()
    found = find_session(api, session)
    turn_id = numbered_turn(api, found, turn)["id"] if turn else None
    patch = api.fetch("GET", f"/sessions/{found['id']}/diff", query={"turn_id": turn_id})
    if not patch:
        click.echo("No changes.", err=True)
    elif stat:
        click.echo(_statistics(patch), nl=False)
    elif sys.stdout.isatty():
        _print_coloured(patch)
    else:
        click.echo(patch, nl=False)


@click.command()
@options.session_argument
@click.option("--branch", metavar="NAME", help="Default: a name made from the commit's subject.")
@click.option("--draft", is_flag=True, help="Open it as a draft. Work that is not approved needs this.")
@click.option(
    "-m", "--message", metavar="TEXT", help="The commit's message. Default: the reviewer writes it."
)
def pr(session: str | None, branch: str | None, draft: bool, message: str | None) -> None:
    """Send the session's work for review, as a pull request.

    It pushes one commit of that work alone, as you, and leaves your folder as it is. Run again, it adds
    what is new to the same request.
    """

    api = Api.connect(start=True)
    found = find_session(api, session)
    if is_git_url(found["workspace"]):
        raise Fault(
            "A session on a git URL pushes its own commits: start it with --push --branch NAME, "
            "and open the request from that branch."
        )
    if found["parent_id"]:
        raise Fault(f"A subgoal's work lands in its parent. Send that: autopilot pr {found['parent_id'][:8]}")
    os.environ["PATH"] = path_outside(Path(found["workspace"]))
    send(api, Screen(), found, branch, draft, message)


@click.command()
@options.session_argument
@click.option("--all", "again", is_flag=True, help="Also what you took before, and have discarded.")
@click.option("--conflicts", is_flag=True, help="Where your edits clash, write both between markers.")
def take(session: str | None, again: bool, conflicts: bool) -> None:
    """Bring an isolated session's work into your folder.

    It arrives as uncommitted changes. Each call takes what is new since the last.
    """

    api, screen = Api.connect(start=True), Screen()
    found = find_session(api, session)
    if not found["isolated"] or is_git_url(found["workspace"]):
        raise Fault("The session does not work in a clone of your folder, so there is nothing to take.")
    turns = api.items(f"/sessions/{found['id']}/turns", order="newest")
    branch = next((turn["branch"] for turn in turns if turn["branch"]), None)
    if branch is None:
        raise Fault("The session has committed nothing yet.")
    taken = CloneBranch(Path(found["workspace"]), branch).take(again, conflicts)
    if taken.paths:
        screen.field("Taken", phrases.files(taken.paths, len(taken.paths)))
    elif again:
        screen.say("Your folder has all of the session's work.")
    else:
        screen.say("There is nothing new to take. `--all` brings back what you took and discarded.")
    if taken.conflicts:
        screen.field("Conflicts", "\n".join(taken.conflicts), "yellow")
        raise SystemExit(Exit.NEEDS_PERSON)


@click.command()
@options.session_argument
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Default: the last that changed a file.")
@click.option(
    "--conflicts",
    type=click.Choice(["keep", "overwrite"]),
    help="What to do with files in which your later edits cannot be merged.",
)
def rollback(session: str | None, turn: int | None, conflicts: str | None) -> None:
    """Put the files back as they were before a turn.

    Later turns are reverted with it, and your own edits stay. The rollback is a turn too, so it can be
    rolled back.
    """

    api, screen = Api.connect(start=True), Screen()
    found = find_session(api, session)
    path = f"/sessions/{found['id']}"
    if found["turn_id"]:
        raise Fault("The session is working. Wait for it, or run `autopilot cancel` first.")
    changing = (each for each in api.items(f"{path}/turns", order="newest") if each["files_changed"])
    target = numbered_turn(api, found, turn) if turn else next(changing, None)
    if target is None:
        raise Fault("No turn of this session has changed a file.")
    if target["origin"] == "rollback" and not turn:  # it could mean "further back" as well as "undo"
        raise Fault(
            f"The last change was itself a rollback. `--turn {target['number']}` undoes it. "
            "To go further back, name an earlier turn from `autopilot show`."
        )
    try:
        result = api.post(f"{path}/rollback", turn_id=target["id"], conflicts=conflicts or "refuse")
    except Refused as refusal:
        if "conflicts" not in refusal.by_field:
            raise
        command = f"autopilot rollback {phrases.short_id(found)} --turn {target['number']} --conflicts"
        raise Fault(f"{refusal.by_field['conflicts']}\n  {command} keep\n  {command} overwrite") from None
    raise SystemExit(sum_up_rollback(screen, found, target, result))


def _statistics(patch: bytes) -> str:
    """The notes before the first file name what the patch leaves out."""
    notes, start, files = (b"\n" + patch).partition(b"\ndiff --git ")
    # Inside a repository, git would count only the files below the present folder.
    counts = (
        git("-c", "core.quotePath=false", "apply", "--stat", cwd=Path("/"), feed=[start, files])
        if start
        else b""
    )
    return escaped((counts + notes[1:] + b"\n" * bool(notes and start)).decode(errors="backslashreplace"))


def _print_coloured(patch: bytes) -> None:
    lines, in_header = [], False
    for line in escaped(patch.decode(errors="backslashreplace")).removesuffix("\n").split("\n"):
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        lines.append(Text(line, "bold" if in_header else LINE_COLOURS.get(line[:1], "")))
    Screen().print(lines)
