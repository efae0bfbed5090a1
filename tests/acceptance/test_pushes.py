"""Pushes that are slow or refused."""

import signal

import pytest

from tests.conftest import running
from tests.integration.workspace.project import sh
from tests.support.scripts import Act
from tests.support.service import processes_under
from tests.support.waiting import eventually

WAITING_HOOK = "touch reached; until test -e go; do sleep 0.05; done"


@pytest.fixture(scope="module")
def pusher(tmp_path_factory):
    root = tmp_path_factory.mktemp("pushes")
    with running(root, tables=f'[remotes.here]\nprefix = "file://{root}"\n') as service:
        yield service


def session_with_hook(service, hook, work="date +%N > work"):
    """Its `folder` is the URL, and its `host` the repository there."""
    host = service.folder()
    sh("git init -q -b main; git -c user.name=U -c user.email=u@example.com commit -qm 1 --allow-empty", host)
    sh(f"mkdir -p hooks; printf '#!/bin/sh\\n{hook}' > hooks/pre-receive; chmod +x hooks/*", host / ".git")
    service.script(agent=[Act(shell=work), Act()])
    session = service.session(folder=f"file://{host}", push=True)
    session.host = host / ".git"
    return session


def branches(session):
    return sh("git for-each-ref --format='%(objectname)' refs/heads/autopilot", session.host).split()


def test_cancel_stops_a_slow_push_and_keeps_its_commit(pusher):
    session = session_with_hook(pusher, WAITING_HOOK)
    sent = session.send()
    eventually((session.host / "reached").exists)
    session.post("cancel")
    turn = pusher.finished(sent)
    assert (turn["outcome"], turn["branch"]) == ("cancelled", None)
    assert f"Commit {turn['commit'][:12]} is kept" in turn["reason"]
    assert not processes_under(session.host.parent)
    assert branches(session) == []
    (session.host / "go").touch()
    assert session.run()["commit"] == turn["commit"]
    assert branches(session) == [turn["commit"]]


def test_a_turn_that_was_cancelled_in_mid_run_pushes_nothing(pusher):
    session = session_with_hook(pusher, "touch reached", work="touch work; sleep 60")
    sent = session.send()
    eventually((pusher.home.path / "sessions" / session.id / "clone" / "work").exists)
    session.post("cancel")
    assert pusher.finished(sent)["commit"]
    assert not (session.host / "reached").exists()


def test_a_hooks_words_do_not_pass_for_a_branch_that_has_moved(pusher):
    session = session_with_hook(pusher, 'echo >> tries; echo "! [rejected] by policy"; exit 1')
    turn = session.run()
    assert (turn["outcome"], turn["cause"]) == ("error", "not_published")
    assert "by policy" in turn["reason"]
    assert "pre-receive hook declined" in turn["reason"]
    assert (session.host / "tries").read_text() == "\n"


def test_a_push_that_a_stop_of_the_service_cut_off_is_made_at_its_next_start(pusher):
    session = session_with_hook(pusher, WAITING_HOOK)
    sent = session.send()
    eventually((session.host / "reached").exists)
    assert pusher.stop(signal.SIGINT) == 0
    (session.host / "go").touch()
    pusher.start()
    turn = pusher.finished(sent)
    assert (turn["outcome"], branches(session)) == ("done", [turn["commit"]])


def test_a_goal_is_met_only_once_its_commit_is_pushed(pusher):
    session = session_with_hook(pusher, "test -e go")
    goal = session.pursue()

    def resumed():
        pusher.post(f"/goals/{goal['id']}/resume")
        return pusher.goal_at_rest(goal)

    assert resumed()["cause"] == "not_published"
    (session.host / "go").touch()
    assert resumed()["status"] == "satisfied"
    assert branches(session) == [session.turns()[0]["commit"]]
    assert "Needs you" not in pusher.get(f"{session.path}/report")
