"""`doctor`."""

import click

from app.cli.exit_codes import Exit
from app.core.failures import Fault, Refusal
lazy from app.cli.diagnosis import examinations
lazy from app.cli.display.screen import Screen


@click.command()
@click.option(
    "--agent",
    metavar="[NAME]",
    is_flag=False,
    flag_value="",
    help="Also send one tiny prompt to the agent, its fallbacks, the reviewer and the judge.",
)
def doctor(agent: str | None) -> None:
    """Say what is ready, what is not, and how to mend it.

    It does not start the service, and without --agent calls no agent or model.
    """

    screen, code = Screen(), Exit.DONE
    for subject, examine in examinations(agent):
        try:
            screen.say(examine(), "", f"✓ {subject:10}", "green")
        except (Fault, Refusal) as problem:
            screen.say(str(problem), "", f"✗ {subject:10}", "red")
            code = Exit.ERROR
    if code == Exit.DONE:
        screen.say()
        screen.commands('autopilot run "PROMPT"')
    raise SystemExit(code)
