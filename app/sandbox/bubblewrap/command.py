"""Bubblewrap: whether it can start here, and how a command is wrapped in it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from app.core.failures import Fault
from app.core.text import clip
from app.processes.tree import Command
from app.programs import find_or_install, install
from app.sandbox.bubblewrap import apparmor
from app.sandbox.bubblewrap.mounts import mount_arguments
from app.sandbox.bubblewrap.network import own_network
from app.sandbox.frozen import freeze
from app.sandbox.policy import Access, Policy

# Without capabilities, root in the sandbox cannot undo a mount. The parent to die with is the reaper.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session"),
)
_DEVICES = ("--proc", "/proc", "--dev", "/dev")

_proven: set[Path] = set()


def problem() -> str | None:
    """Why bubblewrap cannot start here and how to mend it. None if it can."""
    if sys.platform != "linux":
        return 'Bubblewrap needs Linux. On macOS, set sandbox = "sandbox-runtime" in autopilot.toml.'
    try:
        program = _bwrap()
        if program not in _proven:
            trial = [str(program), *_ISOLATION, "--ro-bind", "/", "/", *_DEVICES, "/bin/sh", "-c", ":"]
            result = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, env={})
            if result.returncode:
                cause = clip(result.stderr.decode(errors="replace").strip(), 500)
                return f"The sandbox cannot start ({cause}). {_remedy()}"
            _proven.add(program)
    except (Fault, OSError, subprocess.TimeoutExpired) as error:
        return f"The sandbox cannot start: {error}"
    return None


@contextmanager
def confined(command: Command, policy: Policy) -> Iterator[Command]:
    with ExitStack() as running:
        held = freeze(policy, running)
        network = running.enter_context(own_network(policy))
        options = [*_ISOLATION, *network.options, *_DEVICES, *mount_arguments(policy)]
        options += ["--chdir", str(command.cwd)]
        proxies = policy.gate.upstream.variables() if policy.gate else {}
        for name, value in {**command.env, **proxies}.items():
            options += ["--setenv", name, value]
        # The variables hold keys, and any user can read a command line.
        file = running.enter_context(tempfile.TemporaryFile())
        file.write(b"".join(os.fsencode(each) + b"\0" for each in options))
        file.seek(0)
        program = _with_overlays(_bwrap()) if Access.THROWAWAY in policy.rules.values() else _bwrap()
        argv = [str(program), "--args", str(file.fileno()), "--", *command.argv]
        inherited = [file.fileno(), *network.inherited]
        yield Command(argv, {}, Path("/"), True, inherited, held, helper=network.helper)


def programs() -> list[Path]:
    """Each copy that may be run."""
    return [_bwrap(), _with_overlays(_bwrap())]


def _bwrap() -> Path:
    return find_or_install("bwrap", "bubblewrap")


@cache
def _with_overlays(program: Path) -> Path:
    """Many distributions still ship one without them."""
    usage = subprocess.run([program, "--help"], capture_output=True, timeout=30, env={}).stdout
    return program if b"--tmp-overlay" in usage else install("bubblewrap>=0.11") / "bin/bwrap"


def _remedy() -> str:
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return (
            "In Docker, give the container the security_opt values seccomp=unconfined, "
            "apparmor=unconfined and systempaths=unconfined."
        )
    if apparmor.forbids_namespaces():
        return "AppArmor forbids user namespaces. `autopilot apparmor` installs a profile that allows them."
    return "Allow user namespaces: see the sysctls user.max_user_namespaces and unprivileged_userns_clone."
