"""The launcher's child processes: restarted when they die, and gone when it is."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PR_SET_PDEATHSIG = 1
HEALTHY_AFTER_S = 5
LONGEST_RESTART_DELAY_S = 4.0


@dataclass(eq=False)
class Child:
    name: str
    argv: Sequence[str]
    folder: Path  # never the user's, whose own `app/` would be imported
    descriptors: Sequence[int] = ()
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0.0
    restart_delay_s: float = 0.0

    def start(self) -> None:
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            self.argv,
            cwd=self.folder,
            env={**os.environ, "AUTOPILOT_HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            pass_fds=self.descriptors,
            start_new_session=True,  # Ctrl-C reaches the launcher alone, which stops them in order
            preexec_fn=_die_with_parent if sys.platform == "linux" else None,
        )

    @property
    def alive(self) -> bool:
        """One that has ended is cleared away at once, with all that it has left running."""
        if (pid := self._own_pid) and os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            self.kill()
        return self._own_pid is not None

    @property
    def _own_pid(self) -> int | None:
        """None once it is reaped, since the id may then be a stranger's."""
        return self.process.pid if self.process and self.process.returncode is None else None

    def needs_restart(self) -> bool:
        """As soon as it is dead, unless it keeps dying young. Each yes counts as an attempt."""
        age = time.monotonic() - self.started_at
        if self.alive or age < self.restart_delay_s:
            return False
        young = age < HEALTHY_AFTER_S
        self.restart_delay_s = min(self.restart_delay_s + 1, LONGEST_RESTART_DELAY_S) if young else 0
        self.started_at = time.monotonic()
        return True

    def restart(self) -> None:
        self.kill()
        self.start()

    def signal(self, number: signal.Signals) -> None:
        if pid := self._own_pid:
            os.kill(pid, number)

    def kill(self) -> None:
        if self.process and (pid := self._own_pid):
            _kill_group(pid)
            self.process.wait()


def remember(children: Sequence[Child], pid_file: Path) -> None:
    known = {}
    for child in children:
        with suppress(psutil.Error):
            if child.process and child.alive:
                known[child.process.pid] = psutil.Process(child.process.pid).create_time()
    with suppress(OSError):  # a full disk must not end the launcher
        pid_file.write_text(json.dumps(known))


def end_leftovers(pid_file: Path) -> None:
    """Only Linux ends a killed launcher's children by itself."""
    with suppress(OSError, ValueError):
        for pid, created_at in json.loads(pid_file.read_text()).items():
            with suppress(psutil.Error):
                if psutil.Process(int(pid)).create_time() == created_at:
                    _kill_group(int(pid))


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
