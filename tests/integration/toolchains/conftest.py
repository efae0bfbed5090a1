import os
import subprocess
import sys
from pathlib import Path

import pytest

from app.core.options import SessionOptions
from app.programs import programs_folder
from app.settings import Settings
from scripts.toolchains import programs_of
from tests.integration.toolchains.registry import serving
from tests.integration.workspace.project import (
    Project,
    each_back_end,  # noqa: F401
    write,
)

GITCONFIG = "[user]\nname = U\nemail = u@example.com\n"


class User:
    """One with a home folder of their own, and a committed project in it."""

    def __init__(self, home, toolchains, settings, files, back_end):
        folders = [
            Path(sys.executable).resolve().parent,
            *map(programs_of, ("node", *toolchains)),
            os.defpath,
        ]
        # Java takes the home folder from /etc/passwd.
        given = {
            "PATH": os.pathsep.join(map(str, folders)),
            "MAVEN_OPTS": f"-Duser.home={home} -XX:TieredStopAtLevel=1",
        }
        self.home, self.env = home, given | {"HOME": str(home)}
        write(home, {".gitconfig": GITCONFIG} | settings)
        write(home / "project", files)
        options = SessionOptions(str(home / "project"), "agent", "reviewer", env=given)
        self.project = Project(Settings(home=home / "service", sandbox=back_end), options)
        self.shell("git init -q")

    def shell(self, script):
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1; {script}"],
            cwd=self.project.root,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    def commit(self):
        self.shell("git add -A; git commit -qm first")


@pytest.fixture
def registry(tmp_path):
    with serving(tmp_path / "registry") as server:
        yield server


@pytest.fixture
def user(back_end, tmp_path, monkeypatch, registry):
    """Makes one. The service runs as the last that was made."""
    installed = programs_folder().parent
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: installed)
    for name in list(os.environ):
        if name.upper().startswith(("XDG_", "PIP_", "UV_", "NPM_", "COREPACK_", "GO", "CARGO_", "JAVA_")):
            monkeypatch.delenv(name)

    def filled(files):
        url = registry.url
        return {
            name: it.replace("URL", url).replace("HOST", url.removeprefix("http://"))
            for name, it in files.items()
        }

    def make(toolchains=(), settings=None, files=None, name="user"):
        monkeypatch.setenv("HOME", str(tmp_path / name))
        return User(
            tmp_path / name, toolchains, filled(settings or {}), filled(files or {"README": ""}), back_end
        )

    return make
