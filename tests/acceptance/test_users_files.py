"""The user's files through the real service: whose an edit is, and what they are told."""

import fcntl
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.cli import Shell, last_command
from tests.support.scripts import Act
from tests.support.waiting import eventually


@contextmanager
def without_programs(service, session):
    """Takes the lock that the session's programs hold, and that a rollback waits for."""
    with (service.home.path / "sessions" / session.id / "tree.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def write_own_work(folder):
    (folder / "notes").write_text("mine\n")
    (folder / "video").write_bytes(bytes(20 * 2**20))


def assert_own_work_is_kept_apart(service, session, turn):
    assert service.finished(turn)["files"] == ["work"]
    session.post("rollback", 202, turn_id=turn["id"])
    assert sorted(os.listdir(session.folder)) == ["notes", "video"]
    assert (session.folder / "notes").read_text() == "mine\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_what_the_user_writes_while_the_service_is_down_is_theirs(service, how):
    service.script(agent=[Act(shell="touch work; sleep 600"), Act()])
    session = service.session({"notes": "old\n"})
    turn = session.send()
    eventually((session.folder / "work").exists)
    service.stop(how)
    with without_programs(service, session):
        write_own_work(session.folder)
    service.start()
    assert_own_work_is_kept_apart(service, session, turn)


def test_what_the_user_writes_during_a_wait_for_quota_is_theirs(service):
    service.script(agent=[lambda _: Act(limit_until=time.time() + 3), Act(shell="touch work")])
    session = service.session({"notes": "old\n"})
    turn = session.send()
    session.await_status("waiting")
    write_own_work(session.folder)
    assert_own_work_is_kept_apart(service, session, turn)


@pytest.mark.parametrize(
    ("flags", "access"), [((), "read-only for the agent"), (("--no-sandbox",), "the agent can change it")]
)
def test_what_no_snapshot_holds_is_named_before_the_run(service, flags, access):
    service.script()
    shell = Shell(service, {"disk.img": ""})
    os.truncate(shell.folder / "disk.img", 200 * 2**30)
    output = shell("run", "Go.", *flags)
    assert f"disk.img (above snapshot_room): {access}" in output.partition("Agent, working")[0]


@pytest.fixture
def shell(service):
    """In a folder where a turn has changed the last line of `file`, and added `made`."""
    service.script(agent=[Act(shell="sed -i s/old/new/ file; touch made"), Act()])
    shell = Shell(service, {"file": "top\nold\n"})
    service.session(folder=shell.folder).run()
    return shell


def test_a_rollback_says_where_it_merged_around_the_users_edit(shell):
    (shell.folder / "file").write_text("mine\nnew\n")
    assert "Your own later edits stay in:\n\n- file" in shell("rollback")
    assert (shell.folder / "file").read_text() == "mine\nold\n"
    assert shell.sessions()[0]["last_outcome"] == "rolled_back"


def test_a_refused_rollback_names_commands_that_go_on(shell):
    (shell.folder / "file").write_text("top\nmine\n")
    overwritten = shell(*last_command(shell("rollback", expect=1)))
    assert (shell.folder / "file").read_text() == "top\nold\n"
    assert "undoing this rollback brings them back" in overwritten
    shell(*last_command(overwritten))
    assert (shell.folder / "file").read_text() == "top\nmine\n"


def test_a_rollback_that_keeps_a_clashing_file_is_not_called_complete(shell):
    (shell.folder / "file").write_text("top\nmine\n")
    assert "Not fully rolled back" in shell("rollback", "--conflicts", "keep", expect=4)
    assert os.listdir(shell.folder) == ["file"]


def test_a_rollback_that_changes_nothing_offers_no_undo(shell):
    shell("rollback")
    output = shell("rollback", "--turn", "1")
    assert "none was changed" in output
    assert "To undo" not in output


def test_a_turn_runs_after_a_refused_rollback_with_a_cancel_in_between(service, shell):
    session = service.sessions[-1]
    (shell.folder / "file").write_text("top\nmine\n")
    with ThreadPoolExecutor() as pool:
        with without_programs(service, session):  # holds the rollback up once it has its number
            refused = pool.submit(session.post, "rollback", 409, turn_id=session.turns()[0]["id"])
            eventually(lambda: len(session.turns()) == 2)
            session.post("cancel")
        assert refused.result()["errors"][0]["field"] == "conflicts"
    assert session.run()["outcome"] == "done"
