import os
from threading import Event

import pytest

from app.core.failures import Fault, Invalid
from app.settings import RemoteTable
from app.workspace.admission import admit


@pytest.fixture
def ask(plain, home, tmp_path):
    (home / "service/sessions").mkdir(parents=True)
    (home / "way-out").symlink_to(tmp_path)
    (home / "alias").symlink_to(plain.root)
    remotes = {
        "a": RemoteTable(prefix="https://git.test/team"),
        "b": RemoteTable(prefix="git@git.test:team/"),
    }
    settings = plain.settings.model_copy(update={"remotes": remotes})
    return lambda **options: admit(settings, plain.using(**options).options)


def test_a_folder_is_known_by_its_real_path(ask, plain):
    assert ask(workspace="~/alias/tests/..").workspace == str(plain.root)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_is_refused_a_folder_that_it_could_not_write_in_the_sandbox(ask, plain):
    os.chown(plain.root, 501, 20)

    with pytest.raises(Invalid, match="another user's"):
        ask()
    assert ask(sandbox=False).workspace == str(plain.root)


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"workspace": "~/missing"}, "workspace", "does not exist"),
        ({"workspace": "~/" + "x" * 5000}, "workspace", "does not exist"),
        ({"workspace": "project"}, "workspace", "relative"),
        ({"workspace": "/a\0"}, "workspace", "control character"),
        ({"workspace": "~/project/calc.py"}, "workspace", "not a folder"),
        ({"workspace": "~/way-out"}, "workspace", "workspace_roots"),
        ({"workspace": "~/project/../.."}, "workspace", "workspace_roots"),
        ({"workspace": "~"}, "workspace", "home folder"),
        ({"workspace": "~/service/sessions"}, "workspace", "service's folder"),
        ({"isolated": True}, "isolated", "git init"),
        ({"setup": ("make",)}, "setup", "isolated"),
        ({"copy": (".env",)}, "copy", "isolated"),
        ({"ref": "main"}, "ref", "isolated"),
        ({"isolated": True, "ref": "--all"}, "ref", "not a ref"),
        ({"isolated": True, "push": True}, "push", "git URL"),
        ({"workspace": "https://git.test/team/a", "copy": (".env",)}, "copy", "setup"),
        *(({"protect": (glob,)}, "protect", "gitignore") for glob in ("", "../a", "#a", "a\\", "a\nb", ".")),
        *(({"allow": (path,)}, "allow", "expose") for path in ("~", "/", "/tmp", "~/service/sessions")),
        ({"allow": ("data",)}, "allow", "relative"),
        ({"allow": ("~/missing",)}, "allow", "does not exist"),
        ({"env": {"A=B": ""}}, "env", "name"),
    ],
)
def test_a_bad_request_is_refused_with_its_field_and_cause(ask, options, field, words):
    with pytest.raises(Invalid, match=words) as refusal:
        ask(**options)
    assert refusal.value.field == field


def test_a_folder_that_holds_the_service_is_refused(plain):
    settings = plain.settings.model_copy(update={"home": plain.root / "state"})
    with pytest.raises(Invalid, match="AUTOPILOT_HOME"):
        admit(settings, plain.options)


@pytest.mark.parametrize("url", ["https://git.test/team/a.git", "git@git.test:team/a"])
def test_a_url_under_a_remote_is_always_isolated(ask, url):
    assert ask(workspace=url, push=True, setup=("make",)).isolated


@pytest.mark.parametrize(
    "url",
    [
        "https://git.test/team-b/a",
        "https://git.test/team/../other/a",
        "https://git.test/team/%2e%2e/other/a",
        "https://git.test/team//a",
        "https://git.test.other.test/team/a",
        "https://me:hush@git.test/team/a",
        "http://git.test/team/a",
        "file:///srv/a",
    ],
)
def test_any_other_url_is_refused(ask, url):
    with pytest.raises(Invalid) as refusal:
        ask(workspace=url)
    assert "hush" not in str(refusal.value)


def test_another_pools_disk_is_checked_by_its_worker(ask, plain):
    plain.options = ask(workspace="~/missing", pool="elsewhere")
    with pytest.raises(Fault, match="does not exist"):
        plain.folder.prepare(Event())


def test_a_workspace_swapped_for_a_link_is_refused(plain):
    plain.folder.prepare(Event())
    plain.user("cd ..; mv project other; ln -s other project")
    with pytest.raises(Fault, match="now leads to"):
        plain.folder.prepare(Event())
