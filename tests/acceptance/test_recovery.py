"""Crashes, outages and stops, each on a service of its own."""

import resource
import signal
import threading
import time

import httpx
import psutil
import pytest

from tests.chaos.checker import breaches
from tests.chaos.users import Diary
from tests.support import faulty
from tests.support.scripts import MET, NOT_YET, Act, Hold
from tests.support.servers import Postgres, Redis
from tests.support.service import processes_under
from tests.support.waiting import eventually

STUBBORN = (
    "setsid sh -c 'trap \"\" TERM; touch started; while :; do sleep 1; done' >/dev/null 2>&1 & sleep 600"
)


def kill_workers(service):
    for worker in service.processes("worker"):
        worker.kill()


def started_run(service, **options):
    """A session whose agent has written a file and is now busy. Any further run ends at once."""
    held = Hold(Act())
    script = service.script(agent=[held, Act(shell="touch finished")])
    session = service.session(**options)
    turn = session.send("Build it.")
    held.reached()
    return script, held, session, turn


def readiness(service):
    response = service.http.get("/readyz")
    return response.status_code, response.json()["database"], response.json()["redis"]


def test_a_dead_workers_run_resumes_its_conversation_told_of_the_interruption(own_service):
    with own_service() as service:
        script, _, session, turn = started_run(service)
        kill_workers(service)
        assert service.finished(turn)["outcome"] == "done"
        first, resumed = script.runs
        assert resumed.conversation == first.conversation
        assert "interrupted" in resumed.prompt
        assert "Build it." in resumed.prompt
        assert len(session.frames("turn_started", "turn_finished")) == 2


def test_a_frozen_worker_loses_its_turn_and_its_agent_and_writes_nothing_once_thawed(own_service):
    with own_service(settings="workers = 2\nlease_s = 1.5") as service:
        script = service.script(agent=[Act(shell=STUBBORN), Act(say="The successor.")])
        session = service.session()
        turn = session.send()
        eventually((session.folder / "started").exists)
        holder = next(worker for worker in service.processes("worker") if worker.children())
        holder.suspend()
        try:
            assert service.finished(turn)["outcome"] == "done"
            assert not processes_under(session.folder)
        finally:
            holder.resume()
        eventually(lambda: "left_to_the_rescuer" in service.log())
        assert list(breaches(session, Diary(turns={turn["id"]: turn["prompt"]}), script.runs)) == []


def test_a_turn_that_kills_its_worker_every_time_goes_to_a_person_and_the_others_go_on(own_service):
    with own_service() as service:
        over = threading.Event()

        def agent(run):
            if "Poison" in run.prompt:
                kill_workers(service)
            over.wait(2)  # long enough to be hit by each kill
            return Act()

        script = service.script(agent=[agent])
        innocent = service.session().send("Innocent.")
        eventually(lambda: script.runs)
        poison = service.finished(service.session().send("Poison."))
        over.set()
        assert (poison["outcome"], sum("Poison" in run.prompt for run in script.runs)) == ("human", 3)
        assert service.finished(innocent)["outcome"] == "done"


def test_a_saved_state_that_cannot_be_read_goes_to_a_person(own_service):
    with own_service(settings="lease_s = 0.6") as service:
        _, _, session, turn = started_run(service)
        service.redis().hset(f"autopilot:{{{session.id}}}:live", mapping={"state": "{}", "crashes": 2})
        kill_workers(service)
        assert service.finished(turn)["outcome"] == "human"


def test_a_healthy_run_survives_a_redis_restart_and_the_machines_sleep(own_service):
    with own_service(settings="workers = 2\nlease_s = 2") as service:
        script, held, session, turn = started_run(service)
        (redis,) = service.processes("redis")
        redis.kill()
        eventually(lambda: service.http.get("/readyz").json()["workers"] == 2 and not redis.is_running())

        everything = psutil.Process(service.launcher.pid).children(recursive=True)
        for process in everything:
            process.suspend()
        time.sleep(3)  # the fault itself: longer than the lease
        for process in everything:
            process.resume()

        def beats():
            return int(service.redis().hget(f"autopilot:{{{session.id}}}:live", "beat"))

        enough = beats() + 3
        eventually(lambda: beats() >= enough)
        held.release()
        assert (service.finished(turn)["outcome"], len(script.runs)) == ("done", 1)


def test_sigterm_lets_a_run_finish_within_the_grace_and_else_hands_it_over_at_no_cost(own_service):
    with own_service(settings="shutdown_grace_s = 1.5") as service:
        quick, slow = Hold(Act()), Hold(Act())
        script = service.script(agent=[quick, slow, resumed := Hold(Act())])
        first = service.session().send("Quick.")
        quick.reached()
        session = service.session()
        second = session.send("Slow.")
        slow.reached()
        service.processes("worker")[0].terminate()
        eventually(lambda: "Warm shutdown" in service.log())
        quick.release()
        resumed.reached()
        assert service.redis().hget(f"autopilot:{{{session.id}}}:live", "crashes") is None
        resumed.release()
        assert [service.finished(each)["outcome"] for each in (first, second)] == ["done", "done"]
        assert ["Slow." in run.prompt for run in script.runs] == [False, True, True]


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


def test_when_redis_loses_its_data_the_started_turn_goes_to_a_person_and_queued_ones_go_on(own_service):
    with own_service() as service:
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


def test_while_no_file_can_grow_the_api_says_so_and_loses_nothing(own_service):
    with own_service() as service:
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
def test_a_goal_and_a_wait_for_quota_carry_on_after_the_whole_service_stops(own_service, request, database):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else ""
    with own_service(environ={"AUTOPILOT_DATABASE_URL": url}) as service:
        reset, midway = time.time() + 7, Hold(Act())
        limit = Act(limit_until=reset)
        script = service.script(agent=[limit, limit, Act(), midway, Act()], judge=[NOT_YET, MET])
        waiting, cancelled = service.session(), service.session()
        for session in (waiting, cancelled):
            session.send()
            session.await_status("waiting")
        goal = service.session().goal()
        midway.reached()
        assert service.stop(signal.SIGKILL if url else signal.SIGINT) == (-9 if url else 0)
        eventually(lambda: not processes_under(service.root))

        service.start()
        cancelled.post("cancel")
        assert service.goal_at_rest(goal)["status"] == "satisfied"
        turn = service.finished(waiting.turns()[0])
        assert (turn["outcome"], turn["rounds"]) == ("done", 1)
        assert time.time() > reset
        runs = [sum(run.folder == str(each.folder) for run in script.runs) for each in (waiting, cancelled)]
        assert runs == [2, 1]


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


def test_up_binds_loopback_restarts_what_dies_and_leaves_nothing_after_ctrl_c(own_service):
    with own_service() as service:
        everything = psutil.Process(service.launcher.pid).children(recursive=True)
        sockets = [
            each for process in everything for each in process.net_connections() if each.status == "LISTEN"
        ]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        for part in ("web", "flower"):
            service.processes(part)[0].kill()
        eventually(lambda: service.log().count("Restarted") == 2)
        assert httpx.get(service.flower_url, trust_env=False, timeout=60).status_code == 401

        service.script(agent=[Act(shell=STUBBORN)])
        session = service.session()
        session.send()
        eventually((session.folder / "started").exists)
        assert service.stop(signal.SIGINT) == 0
        assert not processes_under(service.root)
        assert not service.home.redis_socket.exists()
        assert not service.home.service_file.exists()
