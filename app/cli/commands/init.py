"""`init`: the project's file, from commands that were seen to work."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from app.cli.commands import options
from app.cli.commands.options import SessionFlags
from app.core.failures import Fault, SetupFailed
from app.core.options import OPTIONS, PROJECT_FILE
lazy from app.cli.display.screen import Screen
lazy from app.cli.trial import Trial
lazy from app.core.found_commands import ran_no_test
lazy from app.project.discovery import find_commands, find_setup
lazy from app.workspace.git.repository import find_repository

MEANINGS = {
    "checks": "Commands that must pass.",
    "guards": "Commands that must get no worse.",
    "setup": "Run once in each new clone.",
    "copy": "Ignored files to take into a clone.",
}


@click.command()
@options.repeatable("--check", "named_checks", metavar="CMD", help="A command that must pass.")
@options.repeatable("--guard", "named_guards", metavar="CMD", help="A command that must get no worse.")
@options.place_options
def init(named_checks: tuple[str, ...], named_guards: tuple[str, ...], flags: SessionFlags) -> None:
    """Find and try the project's commands, and write .autopilot.toml."""
    screen, fields = Screen(), flags.fields
    folder = Path(fields.get("workspace", os.getcwd()))
    if not folder.is_dir() or fields.keys() & {"isolated", "ref"}:
        raise click.UsageError("`init` takes a folder as it is: no git URL, --isolated or --ref.")
    if os.path.lexists(folder / PROJECT_FILE):
        raise Fault(f"{folder / PROJECT_FILE} exists already. Edit it, or delete it first.")
    guards = named_guards if named_checks or named_guards else (_found_guard(folder),)
    commands = (*named_checks, *guards)
    for_clones: dict[str, Any] = {name: fields.pop(name) for name in ("setup", "copy") if name in fields}
    if not _works(screen, Trial(flags), commands):
        raise Fault(f"{PROJECT_FILE} was not written. Install the project, or name a command with --guard.")
    if not for_clones and (setup := find_setup(folder)):
        for_clones = {"setup": [setup]}
    repository = find_repository(folder)
    if for_clones and repository and repository.top == folder:
        screen.say(f"Trying a clone, set up by: {'; '.join(for_clones.get('setup', ['nothing']))}")
        if not _works(screen, Trial(flags, isolated=True, **for_clones), commands):
            screen.say("That is left out. For --isolated, add a `setup` that installs it.", "yellow")
            for_clones = {}
    text = _as_toml({"checks": named_checks, "guards": guards, **for_clones})
    try:
        with (folder / PROJECT_FILE).open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Fault(f"Cannot write {folder / PROJECT_FILE}: {error.strerror}.") from None
    screen.say(f"\nWrote {PROJECT_FILE}. Commit it, and every session here uses it.", "bold")
    screen.say(text.rstrip(), lead="  ")
    if needed := [OPTIONS[name].flag.split()[0] for name in ("network", "allow") if name in fields]:
        screen.say(
            f"The file cannot open the sandbox, so pass {' and '.join(needed)} to each run too.", "yellow"
        )
    if flags.env:
        screen.say("The file holds no variables, so pass them to each run too.", "yellow")
    screen.commands('autopilot run "PROMPT"')


def _found_guard(folder: Path) -> str:
    recipe = find_commands(folder, fresh=False)
    if recipe.test is None:
        raise Fault(f"{recipe.unclear} Name one with --guard CMD.")
    return recipe.test


def _works(screen: Screen, trial: Trial, commands: Sequence[str]) -> bool:
    """Failing tests are the project's own matter."""
    try:
        results = list(trial.run(commands))
    except SetupFailed as failure:
        screen.say(str(failure))
        return False
    for result in results:
        if ran_no_test(result):
            screen.say(result.output.strip()[-2000:], "dim")
        trial.tell(screen, result)
    if broken := any(map(ran_no_test, results)):
        trial.advise(screen)
    return not broken


def _as_toml(lists: dict[str, Sequence[str]]) -> str:
    """A JSON list of strings is TOML too."""
    return "\n".join(
        f"# {MEANINGS[name]}\n{name} = {json.dumps(list(values), ensure_ascii=False)}\n"
        for name, values in lists.items()
        if values
    )
