"""What passes between the user's login file and an agent's copy of it."""

import json
import os

import pytest

from app.agents.home import Home
from app.agents.login import Login
from tests.support.waiting import eventually

OLD = {"main": {"type": "oauth", "token": "old"}}
NEW = {"main": {"type": "oauth", "token": "new"}}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "users").mkdir()
    save(tmp_path / "users" / "auth.json", OLD, at=1000)
    return Home(tmp_path / "home", tmp_path / "users", kept=["talks"], logins=[Login("auth.json", ["token"])])


def save(file, content, at=2000):
    draft = file.with_name("draft")
    draft.write_text(json.dumps(content))
    os.utime(draft, (at, at))
    draft.replace(file)


def saved(folder):
    return json.loads((folder / "auth.json").read_text())


def test_a_refresh_by_the_agent_reaches_the_user_while_it_runs(home):
    with home.opened(list):
        save(home.folder / "auth.json", NEW)
        eventually(lambda: saved(home.original) == NEW)

    assert (home.original / "auth.json").stat().st_mode & 0o777 == 0o600
    assert os.listdir(home.folder) == []


def test_a_refresh_by_the_user_reaches_the_agent_while_it_runs(home):
    with home.opened(list):
        save(home.original / "auth.json", NEW)
        eventually(lambda: saved(home.folder) == NEW)


def test_a_refresh_that_a_killed_worker_left_is_not_lost(home):
    home.folder.mkdir()
    save(home.folder / "auth.json", NEW)

    with home.opened(list):
        assert saved(home.original) == saved(home.folder) == NEW


@pytest.mark.parametrize(
    "written",
    [
        {},
        [],
        {"main": {"type": "oauth", "token": ""}},
        {"main": {"type": "other", "token": "old"}, "more": {}},
    ],
)
def test_the_agent_cannot_log_the_user_out_or_add_to_the_login(home, written):
    with home.opened(list):
        save(home.folder / "auth.json", written)

    assert saved(home.original) == OLD


def test_links_that_the_agent_leaves_are_not_followed(home, tmp_path):
    save(other := tmp_path / "other.json", NEW)
    home.folder.mkdir()
    (home.folder / "auth.json").symlink_to(other)
    (home.folder / "talks").symlink_to(home.original)

    with home.opened(list):
        assert os.listdir(home.folder) == ["auth.json"]

    assert (saved(home.original), json.loads(other.read_text())) == (OLD, NEW)
