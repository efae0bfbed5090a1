import os
import sys
from pathlib import Path

import pytest

from app.core.options import SessionOptions
from app.settings import Settings
from tests.integration.workspace.project import FILES, Project, write


@pytest.fixture
def home(tmp_path, monkeypatch) -> Path:
    """The user's home folder, which holds the service's folder and the project."""
    path = tmp_path / "home"
    write(path, {".gitconfig": "[user]\nname = U\nemail = u@example.com\n[init]\ndefaultBranch = main\n"})
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return path


@pytest.fixture
def back_end() -> str:
    """A file that holds every back end to its tests overrides this with `each_back_end`."""
    return Settings.model_fields["sandbox"].default


@pytest.fixture
def plain(home, back_end) -> Project:
    """A project that is not a git repository."""
    write(home / "project", FILES)
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    options = SessionOptions(str(home / "project"), "agent", "reviewer", env=env)
    return Project(Settings(home=home / "service", sandbox=back_end), options)


@pytest.fixture
def project(plain) -> Project:
    plain.user("git init -q --template=; mkdir .git/hooks; git add .; git commit -qm first")
    return plain
