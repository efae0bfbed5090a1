"""The command line and a service that runs other code, as after an upgrade."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import running
from tests.support.cli import Shell
from tests.support.release import Release

PROJECT = Path(__file__).parents[2]
RESTART = "autopilot down && autopilot start"


def copy_of_the_code(folder):
    """The command that runs it. Its children run the installed code, as after their restart."""
    for package in ("app", "migrations", "tasks"):
        shutil.copytree(PROJECT / package, folder / package)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); from app.cli.main import main; main()"
    return (sys.executable, "-I", "-c", start)


@pytest.fixture(scope="module")
def outdated(tmp_path_factory):
    code = tmp_path_factory.mktemp("code")
    command = copy_of_the_code(code)
    with (code / "app/live/common.lua").open("a") as script:
        script.write("-- The package's version is the same.\n")
    with running(tmp_path_factory.mktemp("outdated"), command=command) as service:
        yield service


@pytest.mark.parametrize("words", ["ls", "run Go.", "start", "doctor"])
def test_a_command_says_to_restart_and_asks_nothing_of_the_service(outdated, words):
    assert RESTART in " ".join(Shell(outdated)(*words.split(), expect=1).split())
    assert outdated.items("/sessions") == []


def test_the_released_versions_service_is_named_as_outdated_and_can_be_stopped(tmp_path):
    (folder := tmp_path / "release").mkdir()
    with running(tmp_path, command=Release(folder).command) as service:
        assert RESTART in Shell(service)("ls", expect=1)
        assert "has stopped" in Shell(service)("down")
        assert service.launcher.wait(60) == 0


@pytest.fixture
def from_afar(service, tmp_path):
    """Runs `ls` with a copy of the code and a folder of its own, as on another machine."""
    command = copy_of_the_code(tmp_path)
    environ = service.environ | {"AUTOPILOT_HOME": str(tmp_path / "home"), "AUTOPILOT_URL": service.url}
    return lambda: subprocess.run([*command, "ls"], env=environ, capture_output=True, text=True)


def test_a_remote_service_works_with_the_same_code_in_another_place(from_afar):
    listing = from_afar()
    assert listing.returncode == 0, listing.stderr


def test_a_remote_service_of_other_code_is_named(from_afar, service, tmp_path):
    (tmp_path / "app/new.py").write_text("NEW = True\n")
    assert f"The service at {service.url} is from another version" in from_afar().stderr
