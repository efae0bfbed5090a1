"""Workers that die or are told to stop."""

import threading

from tests.support.mishaps import kill_workers, started_run
from tests.support.scripts import Act, Hold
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


def test_a_turn_that_kills_its_worker_every_time_goes_to_a_person_and_the_others_go_on(service):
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


def test_a_saved_state_that_cannot_be_read_goes_to_a_person(service):
    _, _, session, turn = started_run(service)
    service.redis().hset(f"autopilot:{{{session.id}}}:live", mapping={"state": "{}", "crashes": 2})
    kill_workers(service)
    assert service.finished(turn)["outcome"] == "human"


def test_sigterm_lets_a_run_finish_within_the_grace_and_else_hands_it_over_at_no_cost(service):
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
