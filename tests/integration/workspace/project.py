"""A small real project, and shorthand for what the supervisor does with it."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

import psutil
import pytest

from app.core.options import SessionOptions
from app.sandbox.backends import sandbox_problem
from app.settings import Settings
from app.workspace.folder import Folder
from app.workspace.interface import RunChanges
from app.workspace.launch import Launch

FILES = {
    ".gitignore": "build/\n*.secret\n",
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}

only_bubblewrap = pytest.mark.parametrize("back_end", ["bubblewrap"])


@pytest.fixture(
    name="back_end", params=["bubblewrap", pytest.param("sandbox-runtime", marks=pytest.mark.slow)]
)
def each_back_end(request) -> str:
    """The second is installed here, before a test moves HOME or leaves the network."""
    assert sandbox_problem(Settings(home=Path("/"), sandbox=request.param)) is None
    return request.param


def sh(script: str, cwd: Path) -> str:
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def until(condition: Callable[[], object], timeout: float = 20) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)


def processes_naming(word: str) -> list[psutil.Process]:
    return [each for each in psutil.process_iter(["cmdline"]) if word in " ".join(each.info["cmdline"] or ())]


@dataclass
class Project:
    settings: Settings
    options: SessionOptions
    session_id: str = "s1"

    @property
    def root(self) -> Path:
        return Path(self.options.workspace)

    @property
    def folder(self) -> Folder:
        """A new one each time, as for each step."""
        return Folder(self.settings, self.session_id, self.options)

    def using(self, session_id: str = "s1", **options) -> Project:
        return Project(self.settings, replace(self.options, **options), session_id)

    def with_settings(self, **settings) -> Project:
        return replace(self, settings=self.settings.model_copy(update=settings))

    def agent(self, script: str, **launch) -> str:
        with self.folder.spawn(Launch(["sh", "-c", f"exec 2>&1; {script}"], **launch)) as tree:
            return (tree.stdout.read() + tree.stderr.read()).decode(errors="replace").strip()

    def run(self, script: str, turn: int = 1, run: int = 1) -> RunChanges:
        self.folder.prepare(Event())
        self.folder.begin_run(turn, run, Event())
        assert self.agent(f"set -e; {script}\necho finished").endswith("finished")
        return self.folder.end_run(turn, run)

    def shown(self, first_turn: int = 1) -> str:
        """The change as a reviewer reads it."""
        return "".join(each.text for each in self.folder.file_changes(first_turn, {}))

    def check(self, command: str):
        return self.folder.run_check(command, Event())

    def user(self, script: str) -> str:
        return sh(script, self.root)
