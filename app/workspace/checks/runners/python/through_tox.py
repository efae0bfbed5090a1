"""tox drops most variables, so the hooks are added to those of each program that it starts."""

from __future__ import annotations

import os
import subprocess
from typing import Any

from .journal import NODE_OPTION
from .startup import FOLDER


def hook(_: Any) -> None:
    start = subprocess.Popen.__init__

    def start_with_hooks(self: Any, *arguments: Any, **options: Any) -> None:
        if options.get("env") is not None:
            options["env"] = _with_hooks(dict(options["env"]))
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_with_hooks  # type: ignore[method-assign]


def _with_hooks(env: dict[str, str]) -> dict[str, str]:
    env.update(AUTOPILOT_HOOKS=FOLDER, AUTOPILOT_REPORTS=os.path.join(FOLDER, "reports"))
    hooks = (("PYTHONPATH", os.path.join(FOLDER, "python"), os.pathsep), ("NODE_OPTIONS", NODE_OPTION, " "))
    for name, ours, separator in hooks:
        if ours not in env.get(name, ""):
            env[name] = separator.join(filter(None, (ours, env.get(name))))
    return env
