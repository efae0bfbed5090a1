"""A project folder in which checks run as a session's would."""

import os
import subprocess
import time
from pathlib import Path
from threading import Event

from app.core.options import SessionOptions
from app.core.test_results import CheckRun
from app.processes.locks import WorkspaceLock
from app.settings import Settings
from app.workspace.checks.run import run_check
from app.workspace.layout import Layout
from app.workspace.spawner import spawn
from tests.integration.workspace.project import write
from tests.support.toolchains import environment


class Bench:
    def __init__(self, folder: Path) -> None:
        self.root = folder / "my project"
        self.root.mkdir()
        self.settings = Settings(home=folder / "the service")
        self.scratch = self.settings.home / "scratch"
        self.env = environment()
        self.allow: tuple[str, ...] = ()

    def write(self, files: dict[str, str]) -> None:
        write(self.root, files)

    def check(self, command: str, select=None, sandbox=True, timeout_s=120) -> CheckRun:
        options = SessionOptions(
            str(self.root), "agent", "reviewer", env=self.env, sandbox=sandbox, allow=self.allow
        )
        layout, stop = Layout(self.settings, "s1", options), Event()
        lock = WorkspaceLock(layout.state, self.settings.home / "locks", layout.work, time.time_ns())

        def start(launch):
            return spawn(layout, lock, launch, stop, "check")

        return run_check(start, command, timeout_s, stop, self.scratch, select)

    def bare(self, command: str) -> subprocess.CompletedProcess:
        """The command as the user's own shell would run it."""
        env = {"HOME": os.environ["HOME"], "CI": "true", "NO_COLOR": "1"} | self.env
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(["bash", "-c", command], cwd=self.root, env=env, text=True, **streams)


def statuses(run: CheckRun) -> dict[tuple[str, str], str]:
    return {(test.file, test.name): test.status for report in run.reports for test in report.tests}
