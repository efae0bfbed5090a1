"""Redis, the database and whole machines going wrong."""

import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.benchmarks.load import family
from tests.chaos.checker import breaches
from tests.chaos.users import Diary
from tests.conftest import running
from tests.support.mishaps import STUBBORN, busy_worker, readiness, started_run
from tests.support.scripts import Act
from tests.support.servers import Postgres, Redis
from tests.support.service import processes_under
from tests.support.waiting import eventually


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # a short-lived helper may have ended
            process.send_signal(number)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("database")) as server:
        yield server


@pytest.fixture(scope="module")
def team(tmp_path_factory, redis, database):
    """Two workers, on servers that the launcher does not run."""
    environ = {
        "AUTOPILOT_DATABASE_URL": database.url(),
        "AUTOPILOT_REDIS_URL": redis.url.replace("/0", "?db=3"),
        "CELERY_BROKER_URL": "memory://",  # as for the user's own Celery
    }
    with running(
        tmp_path_factory.mktemp("team"), settings="workers = 2\nlease_s = 2", environ=environ
    ) as service:
        yield service


def test_a_frozen_worker_loses_its_turn_and_its_agent_and_writes_nothing_once_thawed(team):
    script = team.script(agent=[Act(shell=STUBBORN), Act(say="The successor.")])
    session = team.session()
    turn = session.send()
    eventually((session.folder / "started").exists)
    holder = busy_worker(team)
    holder.suspend()
    try:
        assert team.finished(turn)["outcome"] == "done"
        assert not processes_under(session.folder)
    finally:
        holder.resume()
    eventually(lambda: "left_to_the_rescuer" in team.log())
    assert list(breaches(session, Diary(turns={turn["id"]: turn["prompt"]}), script.runs)) == []


def test_a_healthy_run_survives_a_redis_restart_and_the_machines_sleep(team, redis):
    script, held, session, turn = started_run(team)
    redis.stop()
    redis.start()
    eventually(lambda: team.http.get("/readyz").json()["workers"] == 2)

    everything = family(team.launcher.pid, redis.process.pid)
    signal_all(everything, signal.SIGSTOP)
    time.sleep(3)  # the fault itself: longer than the lease
    signal_all(everything, signal.SIGCONT)

    def beats():
        return int(team.redis().hget(f"autopilot:{{{session.id}}}:live", "beat") or 0)

    enough = beats() + 3
    eventually(lambda: beats() >= enough)
    held.release()
    assert (team.finished(turn)["outcome"], len(script.runs)) == ("done", 1)


def test_while_redis_is_down_turns_and_cancels_are_accepted(team, redis):
    _, _, session, cancelled = started_run(team)
    redis.stop()
    assert readiness(team) == (503, "ok", "down")
    session.post("cancel", 202)
    eventually(lambda: not processes_under(session.folder))
    later, elsewhere = session.send(), team.session().send()
    redis.start()
    outcomes = [team.finished(each)["outcome"] for each in (cancelled, later, elsewhere)]
    assert outcomes == ["cancelled", "done", "done"]
    assert not session.frames("stream_gap")


def test_when_redis_loses_its_data_the_started_turn_goes_to_a_person_and_queued_ones_go_on(service):
    script, _, session, started = started_run(service)
    queued = session.send("Next.")
    seen = session.frames()[-1]["seq"]
    service.redis().flushall()
    assert [service.finished(each)["outcome"] for each in (started, queued)] == ["human", "done"]
    assert [run.prompt.split()[0] for run in script.runs] == ["Build", "Next."]
    (gap,) = session.frames("stream_gap")
    archived = [each for each in session.frames() if each["seq"] < gap["seq"]]  # none, on a fast machine
    assert gap["data"] == {"from": len(archived) + 1, "to": gap["seq"]}
    assert gap["seq"] > seen


def test_while_the_database_is_down_the_api_says_so_and_loses_nothing(team, database):
    script, held, session, turn = started_run(team)
    database.stop()
    assert readiness(team) == (503, "down", "ok")
    assert "database" in session.post("turns", 503, prompt="Refused.")["detail"]
    held.release()
    eventually(lambda: script.reviews)
    database.start()
    assert team.finished(turn)["outcome"] == "done"
    assert (len(script.runs), len(script.reviews), len(session.turns())) == (1, 1, 1)


def test_while_no_file_can_grow_the_api_says_so_and_loses_nothing(service):
    _, held, session, turn = started_run(service)
    (web,) = service.processes("web")[0].children()
    unlimited = web.rlimit(resource.RLIMIT_FSIZE)
    web.rlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
    session.post("turns", 503, prompt="Refused.")
    assert readiness(service) == (503, "down", "ok")
    web.rlimit(resource.RLIMIT_FSIZE, unlimited)
    held.release()
    assert service.finished(turn)["outcome"] == session.run()["outcome"] == "done"
    assert len(session.turns()) == 2
