"""Redis, the database and the broker going wrong."""

import resource
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.support import faulty
from tests.support.mishaps import readiness, started_run
from tests.support.scripts import MET, NOT_YET
from tests.support.servers import Postgres, Redis
from tests.support.service import processes_under
from tests.support.waiting import eventually


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # a short-lived helper may have ended
            process.send_signal(number)


def test_a_healthy_run_survives_a_redis_restart_and_the_machines_sleep(own_service):
    with own_service(settings="workers = 2\nlease_s = 2") as service:
        script, held, session, turn = started_run(service)
        (redis,) = service.processes("redis")
        redis.kill()
        eventually(lambda: service.http.get("/readyz").json()["workers"] == 2 and not redis.is_running())

        everything = psutil.Process(service.launcher.pid).children(recursive=True)
        signal_all(everything, signal.SIGSTOP)
        time.sleep(3)  # the fault itself: longer than the lease
        signal_all(everything, signal.SIGCONT)

        def beats():
            return int(service.redis().hget(f"autopilot:{{{session.id}}}:live", "beat"))

        enough = beats() + 3
        eventually(lambda: beats() >= enough)
        held.release()
        assert (service.finished(turn)["outcome"], len(script.runs)) == ("done", 1)


def test_while_redis_is_down_turns_and_cancels_are_accepted(own_service, tmp_path):
    with (
        Redis(tmp_path) as redis,
        own_service(
            environ={
                "AUTOPILOT_REDIS_URL": redis.url.replace("/0", "?db=3"),
                "CELERY_BROKER_URL": "memory://",
            }
        ) as service,
    ):
        _, _, session, cancelled = started_run(service)
        redis.stop()
        assert readiness(service) == (503, "ok", "down")
        session.post("cancel", 202)
        eventually(lambda: not processes_under(session.folder))
        later, elsewhere = session.send(), service.session().send()
        redis.start()
        outcomes = [service.finished(each)["outcome"] for each in (cancelled, later, elsewhere)]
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
    assert gap["data"] == {"from": 1, "to": gap["seq"]}
    assert gap["seq"] > seen


def test_while_the_database_is_down_the_api_says_so_and_loses_nothing(own_service, tmp_path):
    with (
        Postgres(tmp_path) as database,
        own_service(environ={"AUTOPILOT_DATABASE_URL": database.url()}) as service,
    ):
        script, held, session, turn = started_run(service)
        database.stop()
        assert readiness(service) == (503, "down", "ok")
        assert "database" in session.post("turns", 503, prompt="Refused.")["detail"]
        held.release()
        eventually(lambda: script.reviews)
        database.start()
        assert service.finished(turn)["outcome"] == "done"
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


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_lost_and_doubled_messages_change_nothing(own_service, request, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else ""
    with own_service(command=faulty.COMMAND, environ={"AUTOPILOT_DATABASE_URL": url}) as service:
        broker = service.home.path / "broker"
        script = service.script(reviewer=["PROMPT\nMore.", "ALL_CLEAR"], judge=[NOT_YET, MET])
        session = service.session()
        broker.write_text("1 0")
        goal = session.goal()
        eventually((service.home.path / "dropped").exists)
        broker.write_text("0 1")
        assert service.goal_at_rest(goal)["turns_used"] == 1
        assert (len(script.runs), len(script.reviews), len(script.judgements)) == (3, 3, 2)
        assert "task_due" in service.log()
