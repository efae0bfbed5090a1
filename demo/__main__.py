"""`make demo`: the built-in agent mends a small project, and then pursues a goal in it."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from app.core.failures import Fault
from app.llm.endpoint import find_endpoint
from app.sandbox.backends import sandbox_problem
from app.settings import ModelTable, Settings, load_settings
from demo.scripted_model import new_script
from demo.stage import PROGRAMS, Stage, staged
from tests.support.model_server import ModelServer

TESTS = "python -m unittest"
EVIDENCE = ("--check", TESTS)
TURN = ("autopilot", "run", "split() loses cents. Mend it.", "--plan", *EVIDENCE)
CRITERIA = ("--criterion", "It has a test", "--criterion", "The README describes it")
GOAL = ("autopilot", "goal", "Add with_tip(cents, percent).", *CRITERIA, *EVIDENCE, "--turns", "3")


def main() -> None:
    with chosen_model() as model, staged(model) as stage:
        show(stage, "1. A turn: the plan is reviewed, then the work, until your own tests bear it out", *TURN)
        click.echo(f"\nThe verdicts, as frames: {', '.join(stage.verdicts())}")
        show(stage, "2. A goal: turn after turn, until a judge finds every criterion met", *GOAL)
        show(stage, "3. The sample's tests, run without Autopilot", *shlex.split(TESTS), "-v")
    click.echo("\nThe demo's service and its copy of the sample are gone.")
    click.secho("Next, in a project of your own, with Claude Code, Codex, opencode or a model:", bold=True)
    click.echo(f'  {shlex.quote(str(PROGRAMS / "autopilot"))} run "Fix the failing tests"')


@contextmanager
def chosen_model() -> Iterator[Settings]:
    own = load_settings()
    if own.model:
        find_endpoint(own, own.model)
        if problem := sandbox_problem(own):
            raise Fault(problem)
        confinement = "without the sandbox, as you have set" if own.sandbox == "none" else "in the sandbox"
        click.echo(f"Using your model, {own.model}, with the built-in agent {confinement}.")
        yield own
        return
    click.echo(
        "No model is set, so the model's replies are scripted: the agent cheats, and the reviewer approves.\n"
        "All else is real: the service, the agent, its edits and the tests.\n"
        "To use a real model, set AUTOPILOT_MODEL (such as anthropic:claude-sonnet-4-6) and its key."
    )
    with ModelServer(new_script()) as server:
        table = ModelTable(base_url=server.base_url, name="scripted")
        sandbox = "none" if sandbox_problem(own) else own.sandbox  # the script is harmless without one
        yield own.model_copy(update={"model": "scripted", "models": {"scripted": table}, "sandbox": sandbox})


def show(stage: Stage, title: str, *argv: str) -> None:
    click.secho(f"\n{title}", bold=True)
    click.secho(f"$ {shlex.join(argv)}", fg="cyan")
    if exit_code := stage.run(*argv):
        raise Fault(f"`{shlex.join(argv[:2])}` ended with exit code {exit_code}.")


if __name__ == "__main__":
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        main()
    except Fault as fault:
        sys.exit(f"The demo failed. {fault}")
    except KeyboardInterrupt:
        sys.exit(130)
