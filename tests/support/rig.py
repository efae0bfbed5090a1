"""Running the real service with parts of its wiring replaced."""

import socket
import sys
from pathlib import Path

from app.cli.main import main as real_main
from app.cli.serve import parts
from app.cli.serve.launcher import Launcher
from app.settings import load_settings


def command_of(module):
    """Stands in for `autopilot`. The module's `main` should call `serve`."""
    root = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.insert(0, {root!r}); import {module} as it; it.main()"
    return (sys.executable, "-I", "-c", start)


def serve(module, build):
    match sys.argv[1:]:
        case ["up"]:
            Launcher(load_settings(), command_of(module)).run(print)
        case ["web", "--fd", descriptor]:
            parts.web(load_settings(), socket.socket(fileno=int(descriptor)), build)
        case ["worker"]:
            parts.worker(load_settings(), build)
        case _:
            real_main()
