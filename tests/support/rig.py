"""Running the real service with parts of its wiring replaced."""

import sys
from functools import partial
from pathlib import Path

from app.cli.main import main as real_main
from app.server import launcher, parts


def command_of(module):
    """Stands in for `autopilot`. The module's `main` should call `serve`."""
    root = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.insert(0, {root!r}); import {module} as it; it.main()"
    return (sys.executable, "-I", "-c", start)


def serve(module, build):
    launcher.Launcher = partial(launcher.Launcher, program=command_of(module))
    parts.web, parts.worker = partial(parts.web, build=build), partial(parts.worker, build=build)
    real_main()
