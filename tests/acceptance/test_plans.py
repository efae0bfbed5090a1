import pytest

from app.core.prompts import AUTOPILOT_INJECTION_PREAMBLE
from tests.support.scripts import Act, Hold


def test_a_plan_is_sent_back_then_accepted_and_implemented_in_a_fresh_conversation(service):
    script = service.script(
        agent=[Act(plan="Plan A.", shell="touch early"), Act(plan="Plan B."), Act(shell="touch built")],
        reviewer=["PROMPT\nAdd a test.", "ALL_CLEAR"],
    )
    session = service.session(checks=["test -f built"])
    turn = session.run("Build it.", plan=True)

    assert (turn["outcome"], turn["rounds"], turn["files"]) == ("done", 3, ["built"])
    assert not session.view()["drafting"]
    first, revision, implementation = script.runs
    assert [each.plan_mode for each in script.runs] == [True, True, False]
    assert first.conversation == revision.conversation != implementation.conversation
    assert "not approved" in revision.prompt
    assert all(part in implementation.prompt for part in ("Build it.", "Plan B.", "test -f built"))
    assert [each["data"] for each in session.frames("plan_resolved")] == [
        {"generation": 1, "decision": "rejected", "by": "reviewer"},
        {"generation": 3, "decision": "accepted", "by": "reviewer"},
    ]
    assert service.redis().get(f"autopilot:{{{session.id}}}:plan_generation") == b"4"


def test_a_person_rejects_a_plan_then_accepts_its_revision(either_service):
    script = either_service.script(agent=[Act(plan="Plan A."), Act(plan="Plan B."), Act()])
    session = either_service.session(plan_approval="human")
    assert session.run("Build it.", plan=True)["outcome"] == "human"
    view = session.view()
    assert view["status"] == "needs_human"
    assert view["pending_plan"].items() >= {"generation": 1, "text": "Plan A."}.items()
    assert view["drafting"]

    either_service.finished(session.post("plan/reject", 202, generation=1, feedback="Smaller.")["turn"])
    assert "already rejected" in session.post("plan/accept", 409, generation=1)["detail"]
    accepted = session.post("plan/accept", 202, generation=session.view()["pending_plan"]["generation"])

    assert either_service.finished(accepted["turn"])["outcome"] == "done"
    first, revision, implementation = script.runs
    assert revision.plan_mode
    assert "Smaller." in revision.prompt
    assert implementation.conversation != first.conversation
    assert all(part in implementation.prompt for part in ("Build it.", "Plan B."))
    assert not any(AUTOPILOT_INJECTION_PREAMBLE in each.prompt for each in script.runs)
    assert (session.view()["status"], session.view()["pending_plan"]) == ("idle", None)
    assert not session.view()["drafting"]


def test_a_bare_rejection_queues_nothing(service):
    service.script(agent=[Act(plan="Plan A.")])
    session = service.session(plan_approval="human")
    session.run(plan=True)
    assert session.post("plan/reject", 202, generation=1)["turn"] is None
    assert (session.view()["status"], len(session.turns())) == ("idle", 1)
    assert not session.view()["drafting"]


def test_plan_mode_outlasts_a_failure_and_a_cancel_but_not_the_dismissal_of_its_question(service):
    planning = Hold(Act())
    service.script(agent=[Act(crash="boom"), planning, Act(drafting=True)])
    session = service.session()
    assert session.run(plan=True)["outcome"] == "error"
    assert session.view()["drafting"]

    turn = session.send(plan=True)
    planning.reached()
    assert session.view()["drafting"]
    session.send("Just do it.")
    assert not session.view()["drafting"]
    session.post("cancel")
    service.finished(turn)
    assert session.post("cancel")["drafting"]

    assert session.run(plan=True)["outcome"] == "human"
    assert not session.post("cancel")["drafting"]


def test_a_users_turn_supersedes_a_pending_plan_and_leaves_plan_mode(service):
    script = service.script(agent=[Act(plan="Plan A."), Act()])
    session = service.session(plan_approval="human")
    session.run(plan=True)
    assert session.run("Never mind.")["outcome"] == "done"
    assert not script.runs[1].plan_mode
    assert session.frames("plan_resolved")[0]["data"]["decision"] == "superseded"


@pytest.mark.parametrize("reply", ["ALL_CLEAR", "HUMAN\nUnsure.", "PROMPT\nAgain."])
def test_a_verdict_in_flight_never_overrides_the_users_acceptance(service, reply):
    reviewing = Hold(reply)
    script = service.script(agent=[Act(plan="Plan A."), Act()], reviewer=[reviewing, "ALL_CLEAR"])
    session = service.session()
    turn = session.send(plan=True)
    reviewing.reached()
    own = session.post("plan/accept", 202, generation=1)["turn"]
    reviewing.release()
    assert [service.finished(each)["outcome"] for each in (turn, own)] == ["superseded", "done"]
    assert len(script.runs) == 2
    assert not session.frames("autopilot_plan_accepted", "autopilot_human", "autopilot_prompted")


def test_an_interrupted_plan_review_is_never_an_approval(either_service):
    reviewing = Hold("ALL_CLEAR")
    script = either_service.script(agent=[Act(plan="Plan A.")], reviewer=[reviewing])
    session = either_service.session()
    turn = session.send(plan=True)
    reviewing.reached()
    session.post("cancel", 202)
    reviewing.release()
    assert either_service.finished(turn)["outcome"] == "cancelled"
    assert (len(script.runs), session.view()["pending_plan"]["text"]) == (1, "Plan A.")
