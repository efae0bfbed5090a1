"""Starting and stopping the service in the background."""

import fcntl
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click
import psutil

from app.cli.client.address import LocalService, launched_service
from app.core.failures import Fault
from app.core.text import clip
from app.disk import disk_errors, full_disk_problem
from app.home import Home
from app.server.launcher import OURSELVES, READY_TIMEOUT_S, listen
from app.settings import Settings

POLL_S = 0.03
PATIENCE_S = 4 * READY_TIMEOUT_S  # a first start may have to install Valkey


def start_service(settings: Settings) -> LocalService:
    home = Home(settings.home)
    with _one_at_a_time(home):
        # A launcher that lives is ready, still starting, or stopping.
        return _once_ready(home, lambda: _launcher_lives(home)) or _launch(settings, home)


def _launch(settings: Settings, home: Home) -> LocalService:
    click.echo("Starting the service in the background. `autopilot down` stops it.", err=True)
    with disk_errors("start the service"), home.log_file.open("ab") as log:
        logged_before = log.tell()
        launcher = subprocess.Popen(
            [*OURSELVES, "up", *_port_option(settings)],
            cwd=home.path,
            env={**os.environ, "AUTOPILOT_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    if service := _once_ready(home, lambda: launcher.poll() is None or _launcher_lives(home)):
        return service
    with home.log_file.open("rb") as log:
        log.seek(logged_before)
        cause = clip(re.sub("(?m)^Error: ", "", log.read().decode(errors="replace")).strip(), 3000)
    cause = full_disk_problem(home.path) or cause  # which the log had no room for
    raise Fault(f"The service did not start.\n{cause}\nIts log is {home.log_file}")


def _once_ready(home: Home, may_come: Callable[[], bool]) -> LocalService | None:
    for _ in _polls(home, "start"):
        if (service := launched_service(home)) or not may_come():
            break
    return service


def stop_service(home: Home, how: signal.Signals) -> bool:
    """Whether there was one to stop."""
    if not _launcher_lives(home):
        return False
    with _one_at_a_time(home):
        told = False
        for _ in _polls(home, "stop"):
            if not _launcher_lives(home):
                break
            if not told and (service := launched_service(home)):
                with suppress(psutil.NoSuchProcess):
                    service.process.send_signal(how)
                told = True
                if how == signal.SIGTERM:
                    click.echo("Stopping. Running steps get a moment to finish.", err=True)
    return True


def _port_option(settings: Settings) -> list[str]:
    """A port that the user chose is kept. The default one gives way to whatever holds it."""
    if "port" not in settings.model_fields_set:
        try:
            listen(settings.host, settings.port).close()
        except Fault:
            return ["--port", "0"]
    return []


@contextmanager
def _one_at_a_time(home: Home) -> Iterator[None]:
    try:
        home.create()
        lock = (home.path / "start.lock").open("w")
    except OSError as error:
        raise Fault(
            f"Cannot write in {home.path}: {error.strerror}. Choose another AUTOPILOT_HOME."
        ) from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _launcher_lives(home: Home) -> bool:
    try:
        with home.launcher_lock.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _polls(home: Home, verb: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        yield
        time.sleep(POLL_S)
    raise Fault(f"The service did not {verb} within {PATIENCE_S} s. Its log is {home.log_file}")
