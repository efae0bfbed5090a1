"""Starting each system afresh, on default settings and a database of its own."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from tests.benchmarks.load import family
from tests.support import instant
from tests.support.model_server import ModelServer
from tests.support.servers import free_port
from tests.support.service import Service
from tests.support.waiting import eventually

PEER_PROCESSES = 2  # one for each core
# DBOS does not start under gevent.
WORKER = {"dbos": "--threads 64", "dbos-direct": "--threads 64", "langgraph": "-k gevent"}


@contextmanager
def ours(postgres, command=instant.COMMAND, **options):
    """On SQLite if `postgres` is None."""
    environ = {"AUTOPILOT_DATABASE_URL": postgres.new_database()} if postgres else {}
    if command == instant.COMMAND:
        environ["AUTOPILOT_MAX_AGENTS"] = "100000"  # its agents start no process
    with (
        tempfile.TemporaryDirectory(prefix="autopilot-bench-") as root,
        ModelServer() as model,
        Service(Path(root), model, environ=environ, command=command, **options) as service,
    ):
        yield service


@contextmanager
def contender(name, postgres):
    """Yields its ports, its top processes and a folder."""
    if name == "autopilot":
        with ours(postgres) as service:
            yield [service.port], [service.launcher.pid], service.root
        return
    environ = os.environ | {"BENCH_DATABASE_URL": postgres.new_database()}
    with ExitStack() as stack:
        ports, pids = [free_port() for _ in range(PEER_PROCESSES)], []
        for port in ports:
            options = (
                f"{WORKER[name]} -b 127.0.0.1:{port} --log-level error --keep-alive 75 --no-control-socket"
            )
            command = [
                sys.executable,
                "-m",
                "gunicorn",
                *options.split(),
                f"tests.benchmarks.peers:create_app({name!r})",
            ]
            server = stack.enter_context(subprocess.Popen(command, env=environ))
            stack.callback(_kill_family, server.pid)
            pids.append(server.pid)
            eventually(lambda port=port: _answers(port), 60)
        yield ports, pids, Path(stack.enter_context(tempfile.TemporaryDirectory()))


def _kill_family(pid):
    for process in family(pid):
        process.kill()


def _answers(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
