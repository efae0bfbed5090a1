"""The variables that agents, checks and setup get."""

import os
from pathlib import Path

from app.sandbox.toolchains.scrubbing import scrubbed_options, without_logins
from app.sandbox.toolchains.table import OPTION_VARIABLES, REGISTRY_VARIABLES, SET_IN_SANDBOX, VARIABLES
from app.workspace.layout import Layout


def session_environment(layout: Layout) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if VARIABLES.fullmatch(name)}
    if layout.sandboxed:
        inherited = SET_IN_SANDBOX | {name: _scrubbed(name, value) for name, value in inherited.items()}
    given = {name: value for name, value in layout.options.env.items() if not name.startswith("AUTOPILOT_")}
    env = {"PATH": os.defpath, "HOME": str(Path.home())} | inherited | given
    if layout.sandboxed:
        env["TMPDIR"] = "/tmp"
    if layout.isolated:
        _point_at_clone(env, layout)
    return env


def _scrubbed(name: str, value: str) -> str:
    if OPTION_VARIABLES.fullmatch(name):
        return scrubbed_options(value)
    return without_logins(value) if REGISTRY_VARIABLES.fullmatch(name) else value


def _point_at_clone(env: dict[str, str], layout: Layout) -> None:
    """The source's virtual environment may import the source's code, so the clone's stands in for it."""
    stand_ins = {layout.source: layout.work} if layout.source else {}
    if "VIRTUAL_ENV" in env:
        stand_ins.setdefault(Path(env["VIRTUAL_ENV"]).resolve(), layout.work / ".venv")

    def moved(entry: str) -> str:
        for old, new in stand_ins.items():
            if os.path.isabs(entry) and (real := Path(entry).resolve()).is_relative_to(old):
                return str(new / real.relative_to(old))
        return entry

    for name in env.keys() & {"PATH", "PYTHONPATH", "VIRTUAL_ENV"}:
        env[name] = os.pathsep.join(map(moved, env[name].split(os.pathsep)))
