"""What Flower shows of each task."""

import pytest

from tests.acceptance.test_evidence import repository
from tests.support.scripts import MET, NOT_YET, Act
from tests.support.waiting import eventually

SECRET = "hunter2-0123456789abcdef"


def tasks_of(service, session, count):
    def ended():
        tasks = service.http.get(f"{service.flower_url}/api/tasks").json().values()
        own = [each for each in tasks if session.id in (each["args"] or "")]
        done = sum(each["state"] in ("SUCCESS", "FAILURE") for each in own) == len(own) == count
        return done and sorted(own, key=lambda each: each["received"])

    return eventually(ended)


def test_each_task_names_the_title_and_round_and_gives_its_verdict(service):
    service.script(agent=[Act(shell="echo a >> a.txt")], reviewer=["PROMPT\nOne.", "ALL_CLEAR"])
    session = service.session()
    session.run("Mend src/a.py, naïvely.")
    tasks = tasks_of(service, session, 3)
    assert [each["args"].partition(" [")[0] for each in tasks] == [
        f"Mend src/a.py, naïvely. (round {number})" for number in range(3)
    ]
    assert [each["result"] for each in tasks] == [
        "'the agent ran'",
        "'sent back; the agent ran'",
        "'turn 1 ended as done, with 1 doubt'",
    ]


def test_an_advance_gives_how_the_goal_stands(service):
    service.script(judge=[NOT_YET, MET])
    session = service.session(autopilot=False)
    session.pursue()
    advances = [each for each in tasks_of(service, session, 4) if each["name"] == "autopilot.advance_goal"]
    assert [each["result"].partition(",")[0].strip("'") for each in advances] == [
        "goal not yet met",
        "goal satisfied",
    ]


def test_a_judge_that_fails_for_good_shows_as_failed(service):
    service.script(judge=["No verdict."])
    session = service.session(autopilot=False)
    session.pursue()
    advance = tasks_of(service, session, 2)[-1]
    assert (advance["state"], "judge_failed" in advance["exception"]) == ("FAILURE", True)


@pytest.mark.parametrize("before", [4, 105], ids=["whole", "cut by the title's end"])
def test_a_step_that_fails_for_good_shows_as_failed_and_no_secret_shows(service, before):
    session = service.session(
        setup=[f"echo {SECRET}; false"], isolated=True, folder=repository(service), env={"API_KEY": SECRET}
    )
    assert session.run(f"{'x' * before} {SECRET}")["outcome"] == "error"
    (task,) = tasks_of(service, session, 1)
    assert (task["state"], "setup_failed" in task["exception"]) == ("FAILURE", True)
    assert "xxxx" in task["args"]
    assert SECRET[:7] not in str(task)
