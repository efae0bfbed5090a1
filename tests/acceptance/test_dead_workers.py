"""Workers that die, freeze or are told to stop."""

import threading

from tests.chaos.checker import breaches
from tests.chaos.users import Diary
from tests.support.mishaps import STUBBORN, busy_worker, kill_workers, started_run
from tests.support.scripts import Act, Hold
from tests.support.service import processes_under
from tests.support.waiting import eventually


def test_a_dead_workers_run_resumes_its_conversation_told_of_the_interruption(service):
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
        holder = busy_worker(service)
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
