"""The variables that agents, checks and setup get."""

import os
import re
from pathlib import Path

from app.sandbox.toolchains import PATH_VARIABLES
from app.workspace.layout import Layout

_OTHER_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TMPDIR|LANG|LANGUAGE|LC_\w+|(HTTPS?|ALL|NO)_PROXY"
    r"|(PIP|UV)_(INDEX|INDEX_URL|EXTRA_INDEX_URL|DEFAULT_INDEX|NO_INDEX|TRUSTED_HOST|INSECURE_HOST)"
    r"|PIP_(DEFAULT_TIMEOUT|DISABLE_PIP_VERSION_CHECK)|UV_(NATIVE_TLS|SYSTEM_CERTS|OFFLINE|HTTP_TIMEOUT)"
    r"|(NPM_CONFIG|YARN|COREPACK_NPM)_REGISTRY|GO(PROXY|PRIVATE|SUMDB|NOSUMDB)",
    re.IGNORECASE,
)


def session_environment(layout: Layout) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if PATH_VARIABLES.fullmatch(name) or _OTHER_VARIABLES.fullmatch(name)
    }
    given = {name: value for name, value in layout.options.env.items() if not name.startswith("AUTOPILOT_")}
    env = {"PATH": os.defpath, "HOME": str(Path.home())} | inherited | given
    if layout.sandboxed:
        env["TMPDIR"] = "/tmp"
    if layout.isolated:
        _point_at_clone(env, layout)
    return env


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
