"""Reading what the user gives: prompts, env files and amounts."""

import io
import os
import re
import select
import stat
import sys
from collections.abc import Callable, Mapping
from typing import BinaryIO

import click
lazy from dotenv import dotenv_values
lazy from dotenv.parser import parse_stream

lazy from app.project.files import decoded

NO_LIMIT = "none"
PIPE_PATIENCE_S = 2


def amount(units: Mapping[str, int], examples: str, whole: bool = True) -> Callable[[str], float | str]:
    """The type of an option that takes a positive number with an optional unit, or "none"."""

    def read(given: str) -> float | str:
        if given.lower() == NO_LIMIT:
            return NO_LIMIT
        found = re.fullmatch(r"(\d{0,15}\.?\d{1,15}) ?([a-z]*)", given.strip().lower())
        number = float(found[1]) * {"": 1, **units}.get(found[2], 0) if found else 0
        if (number := round(number) if whole else number) <= 0:
            raise click.BadParameter(f"{given!r} is not like {examples} or none.")
        return number

    return read


TOKENS = amount({"k": 1000, "m": 1_000_000}, "50000, 500k, 2m")
DOLLARS = amount({}, "5, 0.50", whole=False)
DURATION = amount({"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 45m, 8h")


def read_prompt(argument: str | None, file: BinaryIO | None, what: str = "prompt") -> str:
    if argument is not None and file:
        raise click.UsageError(f"Give the {what} as an argument or with --file, not both.")
    if argument == "-" or (argument is None and not file and sys.stdin and not sys.stdin.isatty()):
        file = sys.stdin.buffer
    elif _is_piped() and not (file and os.path.sameopenfile(file.fileno(), sys.stdin.fileno())):
        click.echo(
            f"Standard input is not read, since the {what} was given. To send both, pipe both.", err=True
        )
    text = read_text(file) if file else argument or ""
    if not text.strip():
        raise click.UsageError(f"There is no {what}. Give it as an argument, with --file, or through a pipe.")
    return text.strip()


def read_feedback(argument: str | None) -> str | None:
    """It is optional, so a script's pipe that stays open and silent must not hold the command up."""
    if argument is not None:
        return argument and read_prompt(argument, None, "feedback")
    if not _is_piped():
        return None
    if select.select([sys.stdin], [], [], PIPE_PATIENCE_S)[0]:
        return read_text(sys.stdin.buffer).strip()
    click.echo(
        "Standard input is silent, so there is no feedback. `-` as the feedback waits for it.", err=True
    )
    return None


def read_text(file: BinaryIO) -> str:
    raw = file.read()
    try:
        return decoded(raw)
    except UnicodeError:
        raise click.UsageError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None


def read_env_file(file: BinaryIO) -> dict[str, str]:
    text = read_text(file)
    for binding in parse_stream(io.StringIO(text)):
        # dotenv would skip such a line. It is not quoted, since it may hold a secret.
        if binding.error or (binding.key and not _is_variable_name(binding.key)):
            source, start = binding.original  # with the blank lines before it
            line = start + source.count("\n") - source.lstrip().count("\n")
            raise click.UsageError(f"{file.name}, line {line}: expected NAME=VALUE.")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: _from_shell(name) if value is None else value for name, value in values.items()}


def read_variable(given: str) -> tuple[str, str]:
    name, has_value, value = given.partition("=")
    if not _is_variable_name(name):
        raise click.UsageError(f"--env takes NAME or NAME=VALUE, and {name!r} is no variable's name.")
    return name, value if has_value else _from_shell(name)


def read_label(given: str) -> tuple[str, str]:
    name, has_value, value = given.partition("=")
    if not (name and has_value):
        raise click.UsageError(f"--meta takes NAME=VALUE, not {given!r}.")
    return name, value


def _is_piped() -> bool:
    """Whether standard input holds text, or may yet. Never blocks, and takes none of it."""
    if not sys.stdin or stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):  # a terminal, or /dev/null
        return False
    poll = select.poll()
    poll.register(sys.stdin, select.POLLIN)
    return all(events & select.POLLIN for _, events in poll.poll(0))


def _is_variable_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _from_shell(name: str) -> str:
    if name not in os.environ:
        raise click.UsageError(f"{name} is not set in this shell. Export it, or write {name}=VALUE.")
    return os.environ[name]
