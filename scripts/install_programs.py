"""Fetch the programs that this machine lacks ahead of time, so that no download runs against a timeout.

`service` is what `autopilot up` needs, `servers` adds the sandbox and PostgreSQL, and `tests` is all that
`make test` needs. `toolchains` adds the test runners and agents of `make test-all`.
"""

import shutil
import sys
from pathlib import Path

from app import npm
from app.agents.presets import PRESETS
from app.core.failures import Fault
from app.programs import find_or_install, install
from app.sandbox.backends import sandbox_problem
from app.server.embedded_redis import find_server
from app.settings import Settings
from scripts.agent_commands import GEMINI_CLI, agent_command
from scripts.toolchains import TOOLCHAINS, programs_of


def postgres_folder() -> Path:
    """Debian keeps the server's programs off PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else install("postgresql") / "bin/initdb")
    return Path(initdb).resolve().parent


def for_service() -> None:
    find_server()


def for_servers() -> None:
    for_service()
    postgres_folder()
    if sys.platform == "linux":
        find_or_install("bwrap", "bubblewrap")


def for_tests() -> None:
    print("Fetching any server that the tests lack. The first time, this takes a few minutes...")
    for_servers()
    find_or_install("redis-server", "redis-server")
    find_or_install("docker-compose", "docker-compose")
    programs_of("node")


def for_toolchains() -> None:
    print("Fetching any runner or agent that the tests lack. The first time, this takes a few minutes...")
    for_tests()
    for toolchain in TOOLCHAINS:
        programs_of(toolchain)
    for name in PRESETS:
        agent_command(name)
    npm.install(*GEMINI_CLI)
    second_back_end = Settings.model_validate({"home": Path(), "sandbox": "sandbox-runtime"})
    if problem := sandbox_problem(second_back_end):  # trying it installs it
        raise Fault(problem)


if __name__ == "__main__":
    sets = {"service": for_service, "servers": for_servers, "tests": for_tests, "toolchains": for_toolchains}
    try:
        sets[sys.argv[1]]()
    except Fault as fault:
        sys.exit(str(fault))
