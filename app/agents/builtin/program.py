"""How the service starts the built-in agent."""

import subprocess
import sys
from dataclasses import asdict
from functools import cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from threading import Event

import app
from app.agents.program import Program, Role
from app.agents.slow_start import in_background
from app.llm.endpoint import Endpoint
from app.workspace.folder import Folder

# Isolated: the working folder is the user's, and may hold a package called `app`.
PYTHON = [sys.executable, "-I"]


def builtin_program(endpoint: Endpoint, folder: Folder, role: Role, stop: Event) -> Program:
    sdk = "anthropic" if endpoint.provider == "anthropic" else "openai"
    if not _is_compiled(sdk):
        in_background(lambda: _compile(sdk), stop)
    reviewing = role == "review"
    state = folder.review_state if reviewing else folder.agent_state
    return Program(
        "builtin",
        [*PYTHON, "-m", "app.agents.builtin"],
        readable=[Path(sys.prefix), Path(sys.base_prefix), Path(app.__file__).parent],
        secrets=[endpoint.key or ""],
        setup={
            "endpoint": asdict(endpoint),
            "workspace": str(folder.path),
            "state": str(state),
            "reviewing": reviewing,
        },
        submits_plans=True,
        usage="as it goes",
        exit_grace_s=0,
    )


def _is_compiled(sdk: str) -> bool:
    specs = [find_spec(package) for package in ("acp", "pydantic_ai", sdk)]
    return all(Path(cache_from_source(spec.origin)).exists() for spec in specs if spec and spec.origin)


@cache
def _compile(sdk: str) -> None:
    """uv installs no bytecode and the sandbox can save none, so every start would compile the SDKs anew."""
    imports = f"import app.agents.builtin.server, pydantic_ai.models.{sdk}, {sdk}.resources"
    subprocess.run([*PYTHON, "-c", imports], stdin=subprocess.DEVNULL, capture_output=True, check=False)
