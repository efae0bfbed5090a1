"""A run that takes too much of the machine ends alone. Each hog is bounded, and would end by itself."""

import os
import sys

import pytest

from tests.conftest import running
from tests.support.scripts import Act, Hold
from tests.support.servers import NOT_AS_ROOT
from tests.support.service import AUTOPILOT

# No disk has this much room, so every run starts below the floor.
LIMITS = 'max_agents = 2\nmax_run_memory = "150MiB"\nmax_run_processes = 40\nmin_free_disk = "1000TiB"'
PYTHON = os.path.realpath(sys.executable)
HOLD_60_MIB = f"""{PYTHON} -c 'import time; held = b"x" * 60 * 2**20; time.sleep(50)'"""
STORM = "for n in $(seq 60); do (setsid sleep 50 &); done; sleep 50"
HOGS = {
    "memory": ("max_run_memory", f"for n in 1 2 3; do {HOLD_60_MIB} & done; wait"),
    "files in memory": ("max_run_memory", "head -c 180M /dev/zero > /dev/shm/x; sleep 50"),
    "processes": ("max_run_processes", STORM),
    "disk": ("min_free_disk", "for n in $(seq 150); do head -c 4M /dev/zero > /tmp/$n; sleep 0.05; done"),
}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with running(
        tmp_path_factory.mktemp("limits"), settings=LIMITS, command=(*NOT_AS_ROOT, AUTOPILOT)
    ) as service:
        yield service


@pytest.fixture
def service(limited):
    yield limited
    limited.settle()


@pytest.mark.parametrize("hog", HOGS)
def test_a_hog_ends_its_own_run_while_a_neighbour_finishes(service, hog):
    setting, script = HOGS[hog]
    held = Hold(Act(shell="echo work > result"))
    service.script(agent=[held, Act(shell=script)])
    neighbours_turn = service.session().send()
    held.reached()
    turn = service.session().run()
    held.release()
    assert (turn["outcome"], turn["cause"]) == ("error", "limit_reached")
    assert setting in turn["reason"]
    assert turn["usage"]["incomplete"]
    assert service.finished(neighbours_turn)["outcome"] == "done"


def test_a_check_over_a_limit_fails_with_the_setting_in_its_output(service):
    session = service.session(checks=[f"echo started; {STORM}"], autopilot=False)
    (check,) = session.run()["checks"]
    assert check["exit_code"] == 137
    assert check["output"].startswith("started")
    assert "max_run_processes" in check["output"]


def with_every_slot_taken(service):
    holds = [Hold(Act()), Hold(Act())]
    service.script(agent=[*holds, Act()])
    for hold in holds:
        service.session().send()
        hold.reached()
    session = service.session()
    turn = session.send()
    session.await_status("waiting")
    return holds, session, turn


def test_an_agent_too_many_waits_until_a_slot_is_free(service):
    holds, session, turn = with_every_slot_taken(service)
    assert session.frames("run_start") == []
    holds[0].release()
    assert service.finished(turn)["outcome"] == "done"
    (said,) = session.frames("turn_waiting")
    assert "2 at once (max_agents)" in said["data"]["reason"]


def test_a_turn_that_waits_for_a_slot_can_be_cancelled(service):
    _, session, turn = with_every_slot_taken(service)
    session.post("cancel")
    assert service.finished(turn)["outcome"] == "cancelled"
