"""Cancels, and stops of the whole service."""

import signal
import time

import httpx
import psutil
import pytest

from tests.conftest import running
from tests.support.mishaps import STUBBORN
from tests.support.scripts import MET, NOT_YET, Act, Hold
from tests.support.service import processes_under
from tests.support.waiting import eventually


def test_a_goal_and_a_wait_for_quota_carry_on_after_the_whole_service_stops(either_service):
    service, killed = either_service, "AUTOPILOT_DATABASE_URL" in either_service.environ
    reset, midway = time.time() + 15, Hold(Act())
    limits = Act(limit_until=reset), Act(limit_until=reset + 3600)  # the second outlasts any restart
    script = service.script(agent=[*limits, Act(), midway, Act()], judge=[NOT_YET, MET])
    waiting, cancelled = service.session(), service.session()
    for session in (waiting, cancelled):
        session.send()
        session.await_status("waiting")
    goal = service.session().goal()
    midway.reached()
    assert service.stop(signal.SIGKILL if killed else signal.SIGINT) == (-9 if killed else 0)
    eventually(lambda: not processes_under(service.root))

    service.start()
    cancelled.post("cancel")
    assert service.goal_at_rest(goal)["status"] == "satisfied"
    turn = service.finished(waiting.turns()[0])
    assert (turn["outcome"], turn["rounds"]) == ("done", 1)
    assert time.time() > reset
    runs = [sum(run.folder == str(each.folder) for run in script.runs) for each in (waiting, cancelled)]
    assert runs == [2, 1]


@pytest.mark.parametrize("sandbox", [True, False])
def test_cancel_leaves_no_process_even_a_stubborn_one(service, sandbox):
    service.script(agent=[Act(shell=STUBBORN)])
    session = service.session(sandbox=sandbox)
    turn = session.send()
    eventually((session.folder / "started").exists)
    assert processes_under(session.folder)
    session.post("cancel")
    assert service.finished(turn)["outcome"] == "cancelled"
    assert not processes_under(session.folder)
    assert service.get(f"/turns/{turn['id']}")["files"] == ["started"]


def test_up_binds_loopback_restarts_what_dies_and_leaves_nothing_after_ctrl_c(tmp_path):
    with running(tmp_path) as service:
        everything = psutil.Process(service.launcher.pid).children(recursive=True)
        sockets = [
            each for process in everything for each in process.net_connections() if each.status == "LISTEN"
        ]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        for part in ("web", "flower", "redis"):
            service.processes(part)[0].kill()
        eventually(lambda: service.log().count("Restarted") == 3)
        assert httpx.get(service.flower_url, trust_env=False, timeout=60).status_code == 401

        service.script(agent=[Act(shell=STUBBORN)])
        session = service.session()
        session.send()
        eventually((session.folder / "started").exists)
        assert service.stop(signal.SIGINT) == 0
        assert not processes_under(service.root)
        assert not service.home.redis_socket.exists()
        assert not service.home.service_file.exists()
