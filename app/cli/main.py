"""The `autopilot` command."""

import click

from app.cli.serve.commands import COMMANDS
from app.core.failures import Fault, Refusal


@click.group(commands=COMMANDS)
def autopilot() -> None:
    """Run coding agents unattended, and call the work done only on evidence."""


def main() -> None:
    try:
        autopilot(prog_name="autopilot")
    except (Fault, Refusal) as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(1) from None


if __name__ == "__main__":
    main()
