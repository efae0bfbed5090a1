"""`check`: one command, run as the service would run it."""

import shlex

import click

from app.cli.commands import options
from app.cli.commands.options import SessionFlags
from app.cli.exit_codes import Exit
lazy from app.cli.display.screen import Screen
lazy from app.cli.trial import Trial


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
    trial, screen = Trial(flags), Screen()
    (result,) = trial.run([command])
    if result.output.strip():
        screen.say(result.output.rstrip())
    trial.tell(screen, result)
    if not result.passed:
        trial.advise(screen)
    raise SystemExit(Exit.DONE if result.passed else Exit.NOT_ACHIEVED)
