"""The way in to the sandbox, and the only module that names a back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from app.core.failures import Fault
from app.processes.tree import Command
from app.sandbox.bubblewrap import command as bubblewrap
from app.sandbox.placeholders import remove_if_left_over
from app.sandbox.policy import Policy
from app.settings import Settings

_WAY_OUT = 'To run agents unconfined instead, pass --no-sandbox or set sandbox = "none" in autopilot.toml.'


def sandbox_problem(settings: Settings) -> str | None:
    """Why the sandbox cannot start here and how to mend it. None if it can, or is switched off."""
    problem = None if settings.sandbox == "none" else bubblewrap.problem()
    return problem and f"{problem} {_WAY_OUT}"


@contextmanager
def confined(settings: Settings, command: Command, policy: Policy) -> Iterator[Command]:
    """The command that runs this one under the policy. Stay in the block until it has ended."""
    if problem := sandbox_problem(settings):
        raise Fault(problem)
    if policy.gate:
        command = replace(command, env={**command.env, **policy.gate.upstream.variables()})
    with bubblewrap.confined(command, policy) as wrapped:
        yield wrapped


def clean_up_frozen(path: Path) -> None:
    """Remove what a killed worker left at a path that it had frozen."""
    remove_if_left_over(path)
