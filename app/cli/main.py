"""The `autopilot` command. Commands import what is heavy lazily, so that help is instant."""

import gc
from typing import Any

import click

from app.cli.commands import (
    apparmor,
    changes,
    check,
    doctor,
    goals,
    init,
    plans,
    prune,
    service,
    sessions,
    turns,
)
from app.cli.commands.serve import COMMANDS
from app.cli.display.inert import inert
from app.cli.exit_codes import Exit
from app.core.failures import Fault, Refusal

# At the default of 700, young collections take a tenth of the time. Old ones must not become rare with them.
GC_THRESHOLDS = (20_000, 1, 1)
SECTIONS: dict[str, tuple[click.Command, ...]] = {
    "Start work": (turns.run, goals.goal, turns.reply, plans.plan, turns.cancel, init.init),
    "Look at it": (
        sessions.ls,
        sessions.report,
        sessions.show,
        turns.watch,
        changes.diff,
        service.open_console,
    ),
    "Keep it or undo it": (changes.pr, changes.take, changes.rollback, sessions.rm, prune.prune),
    "Find a problem": (doctor.doctor, check.check, apparmor.apparmor),
    "Run the service": (service.start, service.down, *COMMANDS),
}


class Autopilot(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (Fault, Refusal) as error:
            raise click.ClickException(inert(str(error))) from None
        except KeyboardInterrupt, click.Abort:
            ctx.exit(Exit.CANCELLED)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:8}", each.get_short_help_str(66)) for each in commands])


@click.group(
    cls=Autopilot,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="autopilot", message="%(prog)s %(version)s")
def autopilot() -> None:
    """Run coding agents unattended, and call the work done only on evidence."""


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        autopilot(prog_name="autopilot")
    finally:
        gc.freeze()  # spares the exit its last collections


if __name__ == "__main__":
    main()
