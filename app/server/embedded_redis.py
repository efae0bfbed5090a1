"""The launcher's own Redis: which program it is, how it is started, and what to do with damaged data."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from app.core.failures import Fault
from app.home import Home
from app.programs import install
from app.search_path import trusted_program
from app.settings import OLDEST_REDIS

PRIVATE_SERVER = "valkey-server"
DURABLE = "--port 0 --unixsocketperm 700 --appendonly yes --appendfsync always --maxmemory-policy noeviction"
TRIAL_TIMEOUT_S = 60


def find_server() -> Path:
    """One from PATH, unless it is too old. Otherwise a private Valkey, which is installed on first use."""
    on_path = (Path(found) for name in ("redis-server", PRIVATE_SERVER) if (found := trusted_program(name)))
    usable = next((server for server in on_path if not _is_too_old(server)), None)
    return usable or install(PRIVATE_SERVER) / "bin" / PRIVATE_SERVER


def _is_too_old(server: Path) -> bool:
    banner = subprocess.run([server, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    major = re.search(rb" v=(\d+)\.", banner.stdout)
    return major is not None and int(major[1]) < OLDEST_REDIS


class EmbeddedRedis:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.folder = home.path / "redis"

    def prepare(self) -> list[str]:
        """Make its folders. Returns the command that starts it."""
        private = self._home.redis_socket.parent
        self.folder.mkdir(exist_ok=True)
        private.mkdir(mode=0o700, exist_ok=True)
        if private != self._home.path and private.lstat().st_uid != os.getuid():
            raise Fault(f"{private} belongs to another user. Remove it, or choose a shorter AUTOPILOT_HOME.")
        return _command(self.folder, self._home.redis_socket)

    def answers(self) -> bool:
        return _answers(self._home.redis_socket)

    def is_damaged(self) -> bool:
        """Whether Redis starts with no data, but not with a copy of this data.

        So a full disk, or a program that cannot run, is never taken for damage.
        """
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="autopilot-", dir="/tmp") as scratch:
            copy = shutil.copytree(self.folder, Path(scratch, "copy"))
            (empty := Path(scratch, "empty")).mkdir()
            return _fails_to_start(copy) and not _fails_to_start(empty)
        return False

    def set_aside(self) -> Path:
        """Leave Redis an empty folder. Returns the place where the old one is kept."""
        name = f"redis-damaged-{time.strftime('%Y%m%d-%H%M%S')}-"
        kept = self.folder.replace(tempfile.mkdtemp(prefix=name, dir=self._home.path))
        self.folder.mkdir()
        return kept


def _command(folder: Path, socket_file: Path) -> list[str]:
    places = ["--unixsocket", str(socket_file), "--dir", str(folder), "--logfile", str(folder / "log")]
    return [str(find_server()), *DURABLE.split(), *places, "--save", "", "--loglevel", "warning"]


def _fails_to_start(folder: Path) -> bool:
    socket_file, quiet = folder / "trial.sock", subprocess.DEVNULL
    deadline = time.monotonic() + TRIAL_TIMEOUT_S
    with subprocess.Popen(_command(folder, socket_file), stdin=quiet, stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None and not _answers(socket_file) and time.monotonic() < deadline:
                time.sleep(0.01)
            return server.poll() is not None
        finally:
            server.kill()


def _answers(socket_file: Path) -> bool:
    """Redis takes connections before it has read its data, but answers a ping only afterwards."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        probe.connect(str(socket_file))
        probe.sendall(b"PING\r\n")
        return probe.recv(5) == b"+PONG"
    return False
