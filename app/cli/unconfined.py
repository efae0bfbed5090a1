"""Where the sandbox cannot start, nothing runs without it unless the user says so."""

import sys

import click

from app.cli.display.inert import inert
from app.core.failures import Fault
from app.home import Home


def obtain_consent(home: Home, problem: str) -> None:
    consent = home.path / "run-unconfined"
    if not consent.exists():
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise Fault(problem)
        click.echo(f"{inert(problem)}\nWithout it, an agent can do all that you can.", err=True)
        if not click.confirm("Run without the sandbox whenever it cannot start?", err=True):
            raise Fault("Nothing was run. Mend the sandbox, or pass --no-sandbox.")
        home.create()
        consent.touch()
    click.echo(f"Running without the sandbox, as you agreed. To be asked again, delete {consent}", err=True)
