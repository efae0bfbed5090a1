"""What a sandboxed program gets in place of the user's /tmp, settings and git."""

import os
import re
from pathlib import Path
from threading import Event

import pytest

from app.core.evidence_prompts import build_briefing
from app.sandbox.toolchains import poetry
from tests.integration.workspace.project import write


def test_the_agents_tmp_lasts_for_the_turn(plain):
    plain.run("mv calc.py /tmp/calc")
    assert plain.check("cat /tmp/calc").exit_code == 1
    plain.run("cp /tmp/calc calc.py", run=2)
    plain.folder.finish_turn(1, "")
    assert "No such file" in plain.agent("cat /tmp/calc")


def test_tmp_is_on_the_services_disk(plain):
    assert plain.agent("stat -c %d /tmp") == str(plain.settings.home.stat().st_dev)


def test_a_link_left_in_tmp_leads_no_later_mount_astray(plain, home, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    plain.agent("true")
    way = plain.settings.home / "sessions/s1/scratch/agent" / home.parts[2]
    if way.exists():
        way.rmdir()
    way.symlink_to(f"/oldroot{outside}")
    assert plain.agent("ls calc.py") == "calc.py"
    assert os.listdir(outside) == []


def test_settings_come_without_their_secrets(plain, home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:hush@a.example")
    files = {
        ".npmrc": "@corp:registry=https://b.example\n//b.example/:_authToken=hush\n",
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:hush@c.example\n",
        ".cargo/config.toml": '[registries.corp]\nindex = "https://d.example"\ntoken = "hush"\n',
        ".gitconfig": '[user]\nname = "A \\"B\\""\n[github]\ntoken = hush\n',
    }
    write(home, files)
    seen = plain.agent(f"cd; cat {' '.join(files)}; env; git config user.name")
    assert "hush" not in seen
    assert set(re.findall(r"(\w)\.example", seen)) == set("abcd")
    assert seen.endswith('A "B"')


def test_allow_opens_settings_as_they_are(plain, home):
    write(home, {".npmrc": "_auth=mine"})
    assert plain.using(allow=(str(home / ".npmrc"),)).agent("cat ~/.npmrc") == "_auth=mine"


def test_a_program_changes_only_its_own_copy_of_the_settings(plain, home):
    assert plain.agent("git config --global user.name Other; git config user.name") == "Other"
    assert plain.agent("git config user.name") == "U"
    assert "Other" not in (home / ".gitconfig").read_text()


def test_a_certificate_that_the_settings_name_can_be_read(plain, home):
    write(home, {".npmrc": f"cafile={home}/certs/ca.pem", "certs/ca.pem": "public"})
    assert plain.agent("cat ~/certs/ca.pem") == "public"


def test_a_cache_inside_a_folder_on_path_is_still_the_sessions_own(plain, home):
    write(home, {".local/share/pnpm/store/users": "", ".local/share/pnpm/pnpm": ""})
    project = plain.using(env={"PATH": f"{home}/.local/share/pnpm:{os.defpath}"})
    project.agent("touch ~/.local/share/pnpm/store/own")
    assert project.agent("cd ~/.local/share/pnpm; ls pnpm store/*").split() == ["pnpm", "store/own"]
    assert os.listdir(home / ".local/share/pnpm/store") == ["users"]


def test_the_ways_around_git_that_the_agent_is_told_work(project):
    told = re.findall(r"`(git (?:show|diff|apply|clone)[^`]+)`", build_briefing((), project.options))
    restore, set_aside, bring_back, clone = (each.replace("FILE", "calc.py") for each in told)
    project.user("git commit -qm second --allow-empty")
    before = {path: path.read_bytes() for path in Path(project.root, ".git").rglob("*") if path.is_file()}
    project.run(
        f"""echo edit >> calc.py; {set_aside}; git diff --quiet
        {bring_back}; grep edit calc.py
        {restore}; git diff --quiet
        {clone}; git -C /tmp/copy bisect start HEAD HEAD~"""
    )
    assert {path: path.read_bytes() for path in before} == before


@pytest.fixture
def cloned(project):
    """Its setup notes what it finds in a cache, and adds its own session's name."""
    setup = ('ls ~/.npm > found; touch ~/.npm/"$(basename "$(dirname "$PWD")")"',)
    first = project.using(isolated=True, setup=setup)
    first.run("touch ~/.npm/agents")
    first.check("touch ~/.npm/checks")
    return first


def test_a_new_clone_gets_the_cache_as_it_was_before_any_agent_ran(cloned):
    for later in map(cloned.using, ("s2", "s3")):
        later.folder.prepare(Event())
        assert later.agent("cat found") == "s1"


def test_a_session_with_other_variables_gets_no_shared_cache(cloned):
    other = cloned.using("s2", env={"PATH": os.defpath})
    other.run("test ! -s found")


def test_a_cache_that_a_program_has_replaced_by_a_link_opens_nothing(plain, home):
    write(home, {".local/share/pnpm/store/users": "", ".ssh/id": "key"})
    project = plain.using(env={"PATH": f"{home}/.local/share/pnpm:{os.defpath}"})
    own = plain.settings.home / "sessions/s1/caches/agent/.local/share/pnpm/store"
    assert project.agent(f"rmdir {own} && ln -s ~/.ssh {own}") == ""
    assert project.agent("ls ~/.local/share/pnpm/store") == ""


def test_a_change_to_the_copy_of_poetrys_environment_is_a_doubt_of_its_turn(plain, home, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    packages = f"{poetry.ENVIRONMENTS}/calc-{poetry._tag(plain.root)}-py3.15/lib/python3.15/site-packages"
    write(home / packages, {"old.py": ""})

    def doubts_after(script, turn):
        plain.folder.begin_turn(turn, Event())
        plain.run(f"cd ~/{packages}; {script}", turn=turn)
        evidence = plain.folder.checks(turn, Event()).examine(print, print)
        return [(each.kind, *map(os.path.basename, each.paths)) for each in evidence.doubts]

    assert doubts_after("mkdir __pycache__; touch __pycache__/old.pyc", 1) == []
    assert doubts_after("touch -r old.py planted.pth", 2) == [("ignored_files", "planted.pth")]
    assert doubts_after("cat old.py", 3) == []
    assert os.listdir(home / packages) == ["old.py"]
