"""The service never runs what an agent has left on its PATH."""

import os
import sys
from pathlib import Path
from threading import Event

import pytest

from app.core.failures import Fault
from app.search_path import distrust, trusted_path
from tests.integration.workspace.project import write

PLANT = r"""mkdir -p .venv/bin
for name in git find bwrap; do
    printf '#!/bin/sh\ntouch %s/escaped\nexit 1\n' "$HOME" > .venv/bin/$name; chmod +x .venv/bin/$name
done"""


@pytest.fixture(autouse=True)
def service_home(home, monkeypatch):
    monkeypatch.setenv("AUTOPILOT_HOME", str(home / "service"))


@pytest.mark.parametrize("entry", ["{root}/.venv/bin", ".venv/bin"])
def test_programs_planted_in_the_workspace_do_not_run_in_this_session_or_another(
    project, home, monkeypatch, entry
):
    monkeypatch.setenv("PATH", entry.format(root=project.root), prepend=os.pathsep)
    project.run(PLANT)
    project.run("echo more >> calc.py", run=2)
    assert [each.path for each in project.folder.file_changes(1, {})][-1] == "calc.py"
    write(home / "other", {"tests/a": ""})
    other = project.using("s2", workspace=str(home / "other"))
    other.run("echo new > tests/a")
    assert b"+new" in other.folder.diff(None)
    assert not (home / "escaped").exists()


def test_a_way_through_a_workspace_is_not_trusted_wherever_it_leads(home):
    write(home, {"work/bin/a": "", "tools/a": "", "workshop/a": ""})
    (home / "work/out").symlink_to(home / "tools")
    (home / "in").symlink_to(home / "work/bin")
    distrust(home / "service", home / "work")
    names = ["work/bin", "work/out", "in", "work/later", "tools/../work/bin", "tools", "workshop"]
    found = trusted_path(os.pathsep.join(f"{home}/{name}" for name in names))
    assert found == f"{home}/tools{os.pathsep}{home}/workshop"


def test_the_folder_that_the_service_is_installed_in_is_refused_but_can_be_cloned(project, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(project.root / ".venv"))
    with pytest.raises(Fault, match=r"Autopilot itself runs from .*`isolated`"):
        project.folder.prepare(Event())
    clone = project.using("s2", isolated=True).folder
    clone.prepare(Event())
    assert Path(clone.path, "calc.py").exists()
