"""How the service starts the built-in agent."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.util import cache_from_source, find_spec
from pathlib import Path
from threading import Event

import app
from app.agents.program import Program, Role
from app.agents.slow_start import in_background
from app.core.hosts import Hosts, hosts_of_urls
from app.llm.endpoint import Endpoint
from app.programs import programs_folder
from app.sandbox.network.defaults import PROVIDER_HOSTS
from app.workspace.interface import ProgramHost

# Isolated: the working folder is the user's, and may hold a package called `app`.
PYTHON = [sys.executable, "-I"]
_LOADED_ON_USE = {
    "anthropic": ["anthropic.resources"],
    "openai": ["openai.resources.chat", "openai.resources.responses"],
}


def builtin_program(endpoint: Endpoint, host: ProgramHost, role: Role, stop: Event) -> Program:
    sdk = endpoint.sdk
    python = PYTHON if all(map(_is_compiled, _telltales(sdk))) else in_background(lambda: _compile(sdk), stop)
    reviewing = role == "review"
    state = host.review_state if reviewing else host.agent_state
    return Program(
        "builtin",
        [*python, "-m", "app.agents.builtin"],
        readable=[Path(sys.prefix), Path(sys.base_prefix), Path(app.__file__).parent, _private_bytecode()],
        hosts=_hosts(endpoint),
        setup={
            "endpoint": asdict(endpoint),
            "workspace": str(host.path),
            "state": str(state),
            "reviewing": reviewing,
        },
        paid_by="key" if endpoint.key else None,
        submits_plans=True,
        usage="as it goes",
        exit_grace_s=0,
    )


def _hosts(endpoint: Endpoint) -> Hosts:
    if endpoint.base_url:
        return Hosts(hosts_of_urls(endpoint.base_url))
    return Hosts(public=PROVIDER_HOSTS[(endpoint.provider or "").partition("-")[0]])


def _telltales(sdk: str) -> list[Path]:
    """Nothing but the agent imports its server, so a worker's own imports cannot make it look compiled."""
    specs = [find_spec(package) for package in ("acp", "pydantic_ai", sdk)]
    packages = [Path(spec.origin) for spec in specs if spec and spec.origin]
    return [Path(__file__).with_name("server.py"), *packages]


def _is_compiled(source: Path) -> bool:
    compiled = Path(cache_from_source(source))
    return compiled.exists() and compiled.stat().st_mtime >= source.stat().st_mtime


def _private_bytecode() -> Path:
    return programs_folder() / "bytecode"


@cache
def _compile(sdk: str) -> list[str]:
    """uv installs no bytecode and the sandbox can save none, so every start would compile the SDKs anew.

    Returns the Python command that finds the bytecode.
    """
    in_place = all(os.access(source.parent, os.W_OK) for source in _telltales(sdk))
    python = PYTHON if in_place else [*PYTHON, "-X", f"pycache_prefix={_private_bytecode()}"]
    modules = ["app.agents.builtin.server", f"pydantic_ai.models.{sdk}", *_LOADED_ON_USE[sdk]]
    imports = f"import {', '.join(modules)}, genai_prices.data, anyio; anyio.run(anyio.sleep, 0)"
    with suppress(OSError):
        subprocess.run([*python, "-c", imports], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return python
