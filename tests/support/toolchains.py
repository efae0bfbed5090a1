"""Real test runners for a test's project.

pytest, unittest and Node are there for `make test`. A test that needs any other toolchain of
scripts/toolchains.py carries the mark `toolchains`, and runs in `make test-all`.
"""

import os
import shutil
import sys
from pathlib import Path

from scripts.toolchains import programs_of


def environment(*toolchains: str) -> dict[str, str]:
    """A session's `env`, with this Python, its pytest, Node and the named toolchains on PATH."""
    folders = [Path(sys.executable).parent, *map(programs_of, ("node", *toolchains)), os.defpath]
    return {
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTEST_ADDOPTS": "-p no:anyio -p no:schemathesis -p no:hypothesispytest",  # slow to load
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CGO_ENABLED": "0",
        "CARGO_NET_OFFLINE": "true",
        "UV_OFFLINE": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }


def add_node_modules(project: Path, runner: str, *, copy: bool = False) -> None:
    """Give a project jest or vitest. Links are quick; ask for a copy if anything will write to the runner."""
    installed, modules = programs_of(runner).parent, project / "node_modules"
    if copy:
        shutil.copytree(installed, modules, symlinks=True)
        return
    modules.mkdir(parents=True)
    for entry in installed.iterdir():
        (modules / entry.name).symlink_to(entry)
