"""The released version, taken from this repository's history, so that tests can run it."""

import compileall
import subprocess
import sysconfig
import venv
from pathlib import Path

COMMIT = "282f0160b0041c730e35b6ac6b01fccc6fc6dd0a"
PACKAGES = ("app", "tasks", "migrations")
REPOSITORY = Path(__file__).parents[2]


class Release:
    """It has a Python of its own, because the launcher starts its parts with `-I`, which drops PYTHONPATH."""

    def __init__(self, folder):
        self.source, environment = folder / "source", folder / "venv"
        self.source.mkdir()
        archive = subprocess.run(["git", "archive", COMMIT, *PACKAGES], cwd=REPOSITORY, capture_output=True)
        assert archive.returncode == 0, f"This test needs the repository's whole history: {archive.stderr}"
        subprocess.run(["tar", "-x", "-C", self.source], input=archive.stdout, check=True)
        # Some builds of our Python cannot spawn into a new session. A process group serves as well.
        keeper = self.source / "app/workspace/keeper.py"
        keeper.write_text(keeper.read_text().replace("setsid=True", "setpgroup=0"))
        compileall.compile_dir(self.source, quiet=1)  # once, and not in each part as it starts

        venv.create(environment, symlinks=True)
        # It borrows our libraries. Their own .pth files are not read, so the present code stays hidden.
        (packages,) = environment.glob("lib/*/site-packages")
        (packages / "release.pth").write_text(f"{self.source}\n{sysconfig.get_path('purelib')}\n")
        self.python = str(environment / "bin/python")
        self.command = (self.python, "-I", "-m", "app.cli.main")


def code_run_by(process):
    """The folders from which a live Python process, started with `-I`, imports Autopilot's packages."""
    python, isolated, *_ = process.cmdline()
    assert isolated == "-I"
    question = f"for name in {PACKAGES}: print(__import__(name).__path__[0])"
    answer = subprocess.check_output([python, "-I", "-c", question], env=process.environ(), text=True)
    return {Path(line).parent for line in answer.splitlines()}
