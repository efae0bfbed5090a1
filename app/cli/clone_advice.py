"""A clone lacks the project's installed packages, which would else show only as checks that fail."""

import os
import shlex
from pathlib import Path

from app.cli.client.api import Json


def setup_advice(session: Json) -> str | None:
    if not session["isolated"] or session["setup"] or session["copy"]:
        return None
    source = Path(session["workspace"])
    if venv := _environment_for(source):
        place = shlex.quote(venv)
        setup = f"python3 -m venv {place} && {place}/bin/pip install -e . pytest"
    elif (source / "node_modules").is_dir():
        setup = "npm install"
    else:
        return None
    return (
        "The clone has no installed packages. If checks need them, start anew with the command that "
        f'installs this project and its test dependencies. A simple project takes --setup "{setup}"'
    )


def _environment_for(source: Path) -> str | None:
    """Where the clone's virtual environment must be, for PATH or the user's checks to find it."""
    if active := os.environ.get("VIRTUAL_ENV"):
        real = Path(active).resolve()
        if real.is_relative_to(source):
            return str(real.relative_to(source))
        if any((source / name).exists() for name in ("pyproject.toml", "setup.py")):
            return ".venv"
    return next((name for name in (".venv", "venv") if (source / name).is_dir()), None)
