"""The flags that several commands share. Each group reaches its command as one value."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import click

from app.cli.commands.inputs import read_env_file, read_label, read_variable

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

SHELL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")


@dataclass(frozen=True)
class Output:
    detach: bool
    as_json: bool


@dataclass(frozen=True)
class SessionFlags:
    FIXED: ClassVar = {
        **{name: f"--{name}" for name in ("agent", "isolated", "setup", "copy", "ref", "push", "pool")},
        "sandbox": "--no-sandbox",
    }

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


def _gather_session(given: dict[str, Any]) -> SessionFlags:
    env = {name: value for file in given.pop("env_files") for name, value in read_env_file(file).items()}
    env |= dict(map(read_variable, given.pop("env")))
    plain = (
        "agent",
        "reviewer",
        "checks",
        "protect",
        "max_rounds",
        "isolated",
        "setup",
        "copy",
        "ref",
        "push",
        "pool",
    )
    fields = {name: given.pop(name, None) for name in plain} | {
        "workspace": _workspace(given.pop("workspace")),
        "allow": [os.path.abspath(os.path.expanduser(path)) for path in given.pop("allow")],
        "metadata": dict(map(read_label, given.pop("meta", ()))),
        "plan_approval": {True: "human", False: "auto"}.get(given.pop("approve_plans", None)),
    }
    fields = {
        name: list(value) if isinstance(value, tuple) else value for name, value in fields.items() if value
    }
    if (review := given.pop("review", None)) is not None:
        fields["autopilot"] = review
    if given.pop("no_sandbox"):
        fields["sandbox"] = False
    session = given.pop("session", None)
    return SessionFlags(fields, env, session, given.pop("continues", False) or session is not None)


def _workspace(given: str | None) -> str | None:
    from app.workspace.layout import is_git_url

    return given if given is None or is_git_url(given) else os.path.realpath(os.path.expanduser(given))


def _gather_name(given: dict[str, Any]) -> str | None:
    names: set[str] = {given.pop("session"), given.pop("session_id")} - {None}
    if len(names) > 1:
        raise click.UsageError("Name one session.")
    return next(iter(names), None)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
file_option = click.option("-f", "--file", type=click.File("rb"), help="Read the text from a file.")
plan_option = click.option(
    "--plan/--no-plan",
    default=None,
    help="Have the agent plan first, read-only. Default: only if it was planning.",
)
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
    click.option("--json", "as_json", is_flag=True, help="Print frames as JSON, one a line."),
)
_place = (
    click.option("-w", "--workspace", metavar="PATH|URL", help="A folder or git URL. Default: this folder."),
    click.option("--isolated", is_flag=True, help="Work in a clone, and commit each turn."),
    repeatable("--setup", metavar="CMD", help="Run once in a new clone."),
    repeatable("--copy", metavar="GLOB", help="Ignored files to take into the clone."),
    click.option("--ref", metavar="REF", help="The branch, tag or commit to clone."),
    repeatable("--env", metavar="NAME[=VALUE]", help="A variable for the agent and checks."),
    repeatable("--env-file", "env_files", type=click.File("rb"), help="A .env file of them."),
    repeatable("--allow", metavar="PATH", help="Open a path in the sandbox."),
    click.option("--no-sandbox", is_flag=True, help="Run unconfined."),
)
place_options = gathered("flags", _gather_session, *_place)
session_options = gathered(
    "flags",
    _gather_session,
    repeatable("--check", "checks", metavar="CMD", help="A command that must pass."),
    repeatable("--protect", metavar="GLOB", help="Paths that no run may change."),
    click.option("--agent", metavar="NAME", help="claude, codex, opencode, builtin or your own."),
    click.option("--reviewer", metavar="NAME", help="A model or an agent."),
    click.option("--max-rounds", type=click.IntRange(1), metavar="N", help="Reviews a turn. Default: 3."),
    click.option("--review/--no-review", default=None, help="Without, a turn ends after its first run."),
    click.option("--approve-plans/--no-approve-plans", default=None, help="With, only you accept a plan."),
    click.option("-c", "--continue", "continues", is_flag=True, help="Use this folder's latest session."),
    click.option("-s", "--session", metavar="ID", help="Use that session."),
    *_place,
    click.option("--push", is_flag=True, help="Push each turn to the git URL."),
    click.option("--pool", metavar="NAME", help="The pool of workers to run on."),
    repeatable("--meta", metavar="NAME=VALUE", help="A label for lists and notifications."),
)
