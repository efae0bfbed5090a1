"""`diff` and `rollback`."""

import sys

import click

from app.cli.commands import options
from app.cli.display.inert import escaped
from app.core.failures import Fault

LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@options.session_argument
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Only that turn.")
def diff(session: str | None, turn: int | None) -> None:
    """Print what the agent changed, as a patch."""
    from app.cli.client.api import Api
    from app.cli.client.lookup import find_session, numbered_turn

    api = Api.connect()
    found = find_session(api, session)
    turn_id = numbered_turn(api, found, turn)["id"] if turn else None
    patch = api.fetch("GET", f"/sessions/{found['id']}/diff", query={"turn_id": turn_id})
    if not patch:
        click.echo("No changes.", err=True)
    elif sys.stdout.isatty():
        _print_coloured(patch)
    else:
        click.echo(patch, nl=False)


@click.command()
@options.session_argument
@click.option("--turn", type=click.IntRange(1), metavar="N", help="Default: the last that changed a file.")
def rollback(session: str | None, turn: int | None) -> None:
    """Put the files back as they were before a turn.

    Later turns are reverted with it. The rollback is a turn too, so it can be rolled back.
    """
    from app.cli.client.api import Api
    from app.cli.client.lookup import find_session, numbered_turn
    from app.cli.display.screen import Screen
    from app.cli.display.summaries import sum_up_rollback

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
    result = api.post(f"{path}/rollback", turn_id=target["id"])
    raise SystemExit(sum_up_rollback(screen, found, target, result))


def _print_coloured(patch: bytes) -> None:
    from rich.text import Text

    from app.cli.display.screen import Screen

    lines, in_header = [], False
    for line in escaped(patch.decode(errors="backslashreplace")).removesuffix("\n").split("\n"):
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        lines.append(Text(line, "bold" if in_header else LINE_COLOURS.get(line[:1], "")))
    Screen().print(lines)
