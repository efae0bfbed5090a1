"""Anthropic's sandbox-runtime: whether it can start here, and how a command is wrapped in it.

It uses Seatbelt on macOS, and bubblewrap on Linux.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from app import npm
from app.core.failures import Fault
from app.core.hosts import LOCALHOST
from app.core.text import clip
from app.processes.tree import Command
from app.programs import find_or_install, programs_folder
from app.sandbox.frozen import freeze
from app.sandbox.network.gate import Gate
from app.sandbox.network.local import loopback_in_use
from app.sandbox.network.serving import serving
from app.sandbox.policy import Access, Policy
from app.sandbox.srt.files import file_rules, make_home, moved
from app.sandbox.srt.script import relays, start_script
from app.sandbox.toolchains.programs import SYSTEM
lazy from app.sandbox.network.http_proxy import serve_proxy

PACKAGE = ("@anthropic-ai/sandbox-runtime", "0.0.84")
_RUNNER = Path(__file__).with_name("run.mjs")
_ON_LINUX = {"bwrap": "bubblewrap", "socat": "socat", "rg": "ripgrep"}


def problem() -> str | None:
    """Why it cannot start here. None if it can."""
    try:
        _try_once()
    except (Fault, OSError, subprocess.TimeoutExpired) as error:
        return f"The sandbox cannot start: {error}"
    return None


@contextmanager
def confined(command: Command, policy: Policy) -> Iterator[Command]:
    if Access.THROWAWAY in policy.rules.values():
        raise Fault("sandbox-runtime cannot throw away what a program writes.")
    with ExitStack() as running:
        held, package, tools = freeze(policy, running), npm.install(*PACKAGE).resolve(), _tools()
        # Not the workspace, since it leaves files where it starts. Its sockets' paths must be short.
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))).resolve()
        home = policy.spare_home or folder / "home"
        make_home(policy, home)
        files = file_rules(policy, home, [folder, package, *map(_installation, tools.values())])
        # Seatbelt has one loopback for all, so a program's own servers can be reached only if all can.
        network: dict[str, object] = {"allowLocalBinding": True, "deniedDomains": []}
        script = ""
        if gate := policy.gate:
            port = running.enter_context(_proxy(gate))
            network |= {"allowedDomains": [], "httpProxyPort": port, "socksProxyPort": port}
        if sys.platform == "linux":  # where a hidden folder hides its sockets
            network["allowAllUnixSockets"] = True
            script = relays(tools["socat"], _loopback_ports(gate)) if gate else ""
        else:
            network["allowUnixSockets"] = [each["path"] for each in files["allowWrite"]]
        settings = folder / "settings.json"
        settings.write_text(json.dumps({"filesystem": files, "network": network}))

        move = partial(moved, policy, home)
        env = {name: move(value) for name, value in command.env.items()} | {"HOME": str(home)}
        env["TMPDIR"] = str(policy.backing.get(Path("/tmp").resolve(), home))
        arguments = [move(each) if os.path.exists(each) else each for each in command.argv]
        script += start_script(arguments, env, command.cwd, bool(gate))
        file = running.enter_context(tempfile.TemporaryFile())
        file.write(os.fsencode(script))
        file.seek(0)
        argv = map(str, (npm.node(), _RUNNER, package / "dist/index.js", settings, file.fileno()))
        search = os.pathsep.join((*(str(each.parent) for each in tools.values()), os.defpath))
        outside = {"PATH": search, "HOME": str(Path.home()), "TMPDIR": str(folder)}
        yield Command(list(argv), outside, folder, True, [file.fileno()], held)


def _tools() -> dict[str, Path]:
    needed = _ON_LINUX if sys.platform == "linux" else {}
    found = {program: find_or_install(program, package) for program, package in needed.items()}
    return {program: path.parent.resolve() / program for program, path in found.items()}  # links are hidden


def _installation(program: Path) -> Path:
    """A private copy has its libraries beside it."""
    private = programs_folder().resolve()
    return private if program.is_relative_to(private) else program.resolve()


@cache
def _try_once() -> None:
    """Only success is remembered."""
    policy = Policy()
    policy.add(Access.READ, map(Path, SYSTEM))
    with confined(Command(["/bin/sh", "-c", ":"], {}, Path("/")), policy) as trial:
        result = subprocess.run(
            trial.argv,
            env=trial.env,
            cwd=trial.cwd,
            pass_fds=trial.inherited,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
    if result.returncode:
        raise Fault(clip(result.stderr.decode(errors="replace").strip(), 500))


@contextmanager
def _proxy(gate: Gate) -> Iterator[int]:
    """The gate's port on this machine's loopback."""

    async def serve() -> None:
        gate.listen(listener, partial(serve_proxy, gate))
        await asyncio.Future()

    with socket.create_server(("127.0.0.1", 0)) as listener, serving(serve):
        yield listener.getsockname()[1]


def _loopback_ports(gate: Gate) -> list[int]:
    named = {
        port for each in gate.listed - gate.upstream.hosts if each.name == LOCALHOST for port in each.ports
    }
    return [port for port in named if any(loopback_in_use(port))]
