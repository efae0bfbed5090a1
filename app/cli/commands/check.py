"""`check`: one command, run as the service would run it."""

import os
import secrets
import shlex
from dataclasses import replace

import click

from app.cli.commands import options
from app.cli.commands.options import SessionFlags
from app.cli.exit_codes import Exit
from app.core.failures import Stopped
lazy from app.cli.display import phrases
lazy from app.cli.display.screen import Screen
lazy from app.cli.interrupts import deferred_interrupt
lazy from app.cli.unconfined import obtain_consent
lazy from app.core.options import SessionOptions
lazy from app.home import Home
lazy from app.sandbox.backends import sandbox_problem
lazy from app.settings import load_settings
lazy from app.workspace.admission import admit
lazy from app.workspace.folder import Folder


class CheckCommand(click.Command):
    """Flags after CMD's first word are CMD's own, unless that word is a whole command in quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        words = self.make_parser(ctx).parse_args(list(args))[0]["words"]
        ctx.allow_interspersed_args = isinstance(words, tuple) and any(" " in word for word in words[:1])
        return super().parse_args(ctx, args)


@click.command(cls=CheckCommand)
@click.argument("words", metavar="CMD", nargs=-1, required=True)
@options.place_options
def check(words: tuple[str, ...], flags: SessionFlags) -> None:
    """Try a check in the sandbox, with no agent and no service.

    Put these options before CMD, or CMD in quotes.
    """

    command = words[0] if len(words) == 1 else shlex.join(words)
    if not command.strip():
        raise click.UsageError("The command is blank.")
    settings, screen = load_settings(), Screen()
    home = Home(settings.home)
    fields = {"workspace": os.getcwd(), "env": flags.variables(with_shell=True), **flags.fields}
    wanted = admit(settings, SessionOptions(agent="", reviewer="", pool=settings.pools[0], **fields))
    if wanted.sandbox and (problem := sandbox_problem(settings)):
        obtain_consent(home, problem)
        wanted = replace(wanted, sandbox=False)
    home.create()
    folder = Folder(settings, secrets.token_hex(10), wanted)
    with deferred_interrupt() as interrupt:
        try:
            folder.prepare(interrupt)
            result = folder.run_check(command, interrupt)
        except Stopped:
            raise click.Abort from None
        finally:
            folder.remove(True)
    if result.output.strip():
        screen.say(result.output.rstrip())
    place = "in the sandbox" if folder.sandboxed else "WITHOUT a sandbox"
    mark = ("✓ ", "green") if result.passed else ("✗ ", "red")
    state = "fails" if not (result.passed or result.exit_code) else phrases.check_state(result.exit_code)
    screen.say(f"{command}: {state} {place}{f'; {result.tests.text}' if result.tests else ''}", "", *mark)
    if not result.passed and folder.sandboxed:
        setup = "--setup CMD, " if wanted.isolated else ""
        screen.say(f"If it works in your shell, it may need {setup}--allow PATH or --env NAME.", "dim")
    raise SystemExit(Exit.DONE if result.passed else Exit.NOT_ACHIEVED)
