"""`autopilot apparmor`. The kernel's switch, sudo and AppArmor's parser are stand-ins."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli.main import autopilot
from app.sandbox.bubblewrap import apparmor
from app.sandbox.bubblewrap.command import programs


@pytest.fixture
def ubuntu(tmp_path, monkeypatch):
    stand_ins = {
        "sudo": 'exec "$@"',
        "apparmor_parser": f"cat > {tmp_path}/loaded; ! test -e {tmp_path}/reject",
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("AUTOPILOT_HOME", str(tmp_path / "service"))
    monkeypatch.setattr(apparmor, "SWITCH", tmp_path / "switch")
    monkeypatch.setattr(apparmor, "PROFILE_FILE", tmp_path / "profile")
    return tmp_path


def answer(text):
    return CliRunner().invoke(autopilot, ["apparmor"], input=text)


def test_the_profile_that_was_shown_is_loaded_and_saved(ubuntu):
    result = answer("y\n")
    saved = (ubuntu / "profile").read_text()
    assert result.exit_code == 0
    assert saved in result.output.partition("Install it?")[0]
    assert saved == (ubuntu / "loaded").read_text()
    assert all(f'"{each.resolve()}"' in saved for each in programs())


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_nothing_is_installed_without_a_yes(ubuntu, typed):
    assert answer(typed).exit_code
    assert not {"profile", "loaded"} & set(os.listdir(ubuntu))


def test_a_profile_that_apparmor_rejects_is_not_saved(ubuntu):
    (ubuntu / "reject").touch()
    assert "was not installed" in answer("y\n").output
    assert not (ubuntu / "profile").exists()


def test_a_machine_that_needs_no_profile_gets_none(ubuntu):
    (ubuntu / "switch").write_text("0\n")
    assert "no profile is needed" in answer("y\n").output
    assert not (ubuntu / "profile").exists()


def test_a_path_that_would_be_a_pattern_is_refused():
    with pytest.raises(apparmor.Fault, match="cannot name"):
        apparmor.profile([Path("/home/*/bwrap")])
