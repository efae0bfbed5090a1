"""The flags that several commands share. Each group reaches its command as one value."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from app.cli.commands.inputs import read_env_file, read_label, read_variable
from app.core.options import OPTIONS, RESETTABLE, Option, Shape
lazy from app.workspace.layout import is_git_url

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

SHELL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")


@dataclass(frozen=True)
class Output:
    detach: bool
    as_json: bool


@dataclass(frozen=True)
class SessionFlags:
    fields: dict[str, Any]  # those that were given, as the API names them
    env: dict[str, str]
    session: str | None
    continues: bool

    def variables(self, with_shell: bool) -> dict[str, str]:
        """With the shell's, `--check pytest` means what it means where it was typed."""
        return {
            name: os.environ[name] for name in SHELL_VARIABLES if with_shell and name in os.environ
        } | self.env


def stack(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def gathered(name: str, gather: Callable[[dict[str, Any]], object], *options: Decorator) -> Decorator:
    """Adds the options. `gather` takes their values out, and the command gets its result as `name`."""

    def wrap(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            value = gather(given)
            command(**given, **{name: value})

        return wrapper

    return stack(*options, wrap)


def repeatable(*names: str, help: str, **details: Any) -> Decorator:
    return click.option(*names, multiple=True, help=f"{help} Repeatable.", **details)


def _session_flag(name: str, option: Option) -> Decorator:
    names = [word for word in option.flag.split() if word.startswith("-")]
    metavar = option.flag.split()[-1]
    match option.shape:
        case Shape.SWITCH | Shape.APPROVAL if "/" in option.flag:
            return click.option(*names, name, default=None, help=option.help)
        case Shape.SWITCH:
            value = not option.flag.startswith("--no-")
            return click.option(*names, name, is_flag=True, flag_value=value, default=None, help=option.help)
        case Shape.COUNT:
            return click.option(*names, name, type=click.IntRange(1), metavar=metavar, help=option.help)
        case Shape.FOLDER_OR_URL:
            return click.option(*names, name, metavar=metavar, help=f"{option.help} Default: this folder.")
        case Shape.NAME | Shape.POOL:
            return click.option(*names, name, metavar=metavar, help=option.help)
        case _:
            return repeatable(*names, name, metavar=metavar, help=option.help)


def _read(shape: Shape, given: Any) -> Any:
    """A flag's value, as the API takes it."""
    match shape:
        case Shape.FOLDER_OR_URL:
            return _workspace(given)
        case Shape.PATHS:
            return [os.path.abspath(os.path.expanduser(path)) for path in given]
        case Shape.VARIABLES:
            return dict(map(read_variable, given))
        case Shape.LABELS:
            return dict(map(read_label, given))
        case Shape.APPROVAL:
            return "human" if given else "auto"
        case _:
            return list(given) if isinstance(given, tuple) else given


def _gather_session(given: dict[str, Any]) -> SessionFlags:
    env = {name: value for file in given.pop("env_files") for name, value in read_env_file(file).items()}
    values = {name: given.pop(name, None) for name in OPTIONS}
    fields = {
        name: _read(OPTIONS[name].shape, value)
        for name, value in values.items()
        if value not in (None, (), "")
    }
    fields |= {name: None for name in RESETTABLE if values[name] == ""}
    env |= fields.pop("env", {})
    if fields.get("discover") is False:
        fields = {"checks": [], "guards": [], **fields}  # so that the project's file sets none either
    session = given.pop("session", None)
    return SessionFlags(fields, env, session, given.pop("continues", False) or session is not None)


def _workspace(given: str) -> str:
    return given if is_git_url(given) else os.path.realpath(os.path.expanduser(given))


def _gather_name(given: dict[str, Any]) -> str | None:
    names: set[str] = {given.pop("session"), given.pop("session_id")} - {None}
    if len(names) > 1:
        raise click.UsageError("Name one session.")
    return next(iter(names), None)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
frames_option = click.option("--json", "as_json", is_flag=True, help="Print frames as JSON, one a line.")
file_option = click.option("-f", "--file", type=click.File("rb"), help="Read the text from a file.")
plan_option = click.option(
    "--plan/--no-plan",
    default=None,
    help="Have the agent plan first, read-only. Default: only if it was planning.",
)
waive_option = repeatable(
    "--waive", metavar="GLOB", help="More tests whose expectations the work may change."
)
net_option = repeatable("--net", metavar="HOST[:PORT]", help="More hosts to reach from the sandbox.")
session_option = click.option(
    "-s", "--session", metavar="ID", help="The start of a session's id. Default: this folder's latest."
)
session_argument = gathered(
    "session", _gather_name, click.argument("session_id", metavar="[SESSION]", required=False), session_option
)
output_options = gathered(
    "output",
    lambda given: Output(given.pop("detach"), given.pop("as_json")),
    click.option("-d", "--detach", is_flag=True, help="Return at once, and leave the work running."),
    frames_option,
)
_env_file_option = repeatable(
    "--env-file", "env_files", type=click.File("rb"), help="A .env file of variables."
)
place_options = gathered(
    "flags",
    _gather_session,
    *(_session_flag(name, option) for name, option in OPTIONS.items() if option.place),
    _env_file_option,
)
session_options = gathered(
    "flags",
    _gather_session,
    *(_session_flag(name, option) for name, option in OPTIONS.items()),
    _env_file_option,
    click.option("-c", "--continue", "continues", is_flag=True, help="Use this folder's latest session."),
    click.option("-s", "--session", metavar="ID", help="Use that session."),
)
