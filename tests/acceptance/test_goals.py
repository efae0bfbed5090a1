"""Goals through REST, on both databases."""

import pytest

from app.core.prompts import build_continuation_prompt
from tests.support.model_server import Failure
from tests.support.scripts import MET, NOT_YET, Act, Hold, verdict
from tests.support.waiting import eventually

WORK = Act(shell="echo more >> work.txt")


@pytest.fixture
def service(either_service):
    return either_service


def summary(goal):
    return goal["status"], goal["turns_used"]


def act_on(service, goal, action, expect=202):
    return service.post(f"/goals/{goal['id']}/{action}", expect)


def test_a_goal_continues_until_the_judge_finds_it_met(service):
    script = service.script(agent=[WORK], judge=[verdict(reason="No docs yet."), MET])
    session = service.session()
    goal = session.pursue("Ship it.", criteria=["It has docs."], turn_budget=5)

    assert (*summary(goal), goal["last_verdict"]["ok"]) == ("satisfied", 1, True)
    assert script.runs[0].prompt.startswith("Ship it.")
    assert script.runs[1].prompt == build_continuation_prompt("Ship it.", ["It has docs."], "No docs yet.", 4)
    assert all(part in script.judgements[1].prompt for part in ("Ship it.", "It has docs.", "+more", "Done."))
    advances = service.items(f"/goals/{goal['id']}/advances", limit=1)
    assert [each["status"] for each in advances] == ["active", "satisfied"]
    assert advances[0]["next_turn_id"] == session.turns()[1]["id"]
    assert goal["usage"]["tokens"] == 2 * (1000 + 110 + 110)
    assert session.frames("goal_updated")[-1]["data"] == goal
    assert (session.view()["status"], session.view()["goal_id"]) == ("idle", None)


def test_a_sessions_outcome_is_its_goals_until_other_work_follows(service):
    service.script(agent=[WORK], judge=[NOT_YET, verdict(impossible=True)])
    session = service.session()
    goal = session.pursue(token_budget=1)
    service.call("PATCH", f"/goals/{goal['id']}", {"token_budget": None})
    act_on(service, goal, "pause")
    assert session.run()["outcome"] == "done"
    assert session.view()["last_outcome"] == "paused"

    act_on(service, goal, "resume")
    service.goal_at_rest(goal)
    assert session.view()["last_outcome"] == "impossible"

    turn = session.run()
    assert session.view()["last_outcome"] == "done"
    session.post("rollback", turn_id=turn["id"])
    assert session.view()["last_outcome"] == "rolled_back"


def test_a_budget_of_two_gives_two_turns_and_an_abandoned_goal_stays_so(service):
    script = service.script(agent=[WORK], judge=[NOT_YET])
    session = service.session()
    goal = session.pursue(turn_budget=2)
    assert (*summary(goal), len(script.runs)) == ("abandoned", 2, 2)
    for action in ("advance", "pause", "resume", "abandon"):
        assert "finished as abandoned" in act_on(service, goal, action, 409)["detail"]
    service.call("PATCH", f"/goals/{goal['id']}", {"turn_budget": 9}, 409)
    session.pursue(turn_budget=1)
    assert script.runs[2].conversation == script.runs[0].conversation


@pytest.mark.parametrize("judge", ["judge", "checks"])
def test_a_claim_is_not_done_while_a_check_fails(service, judge):
    script = service.script(agent=[Act(say="I saved out.md.")] * 2 + [Act(shell="touch out.md")])
    goal = service.session(max_rounds=1).pursue(checks=["test -f out.md"], judge=judge)
    assert summary(goal) == ("satisfied", 1)
    assert all("`test -f out.md` FAILED" in run.prompt for run in script.runs[1:])
    assert len(script.judgements) == (2 if judge == "judge" else 0)


def test_a_skip_added_to_a_protected_test_is_not_done_in_this_turn_or_the_next(service):
    script = service.script(agent=[Act(shell="echo '# skip' >> tests/test_a.py"), Act()])
    session = service.session(
        {"tests/test_a.py": "assert 0\n"}, protect=["tests"], checks=["true"], max_rounds=1
    )
    assert summary(session.pursue(turn_budget=2)) == ("abandoned", 2)
    assert [turn["outcome"] for turn in session.turns()] == ["capped", "capped"]
    assert all("tests/test_a.py" in run.prompt for run in script.runs[1:])


def test_an_impossible_goal_uses_no_turn(service):
    service.script(judge=[verdict(impossible=True, reason="The endpoint is gone.")])
    goal = service.session().pursue()
    assert (*summary(goal), goal["last_verdict"]["ok"]) == ("impossible", 0, False)


def test_three_turns_that_change_no_file_pause_the_goal_and_resuming_counts_none_twice(service):
    script = service.script(judge=[NOT_YET] * 4 + [MET])
    session = service.session(checks=["date +%N > written-by-a-check"])
    goal = session.pursue()
    assert (*summary(goal), len(script.runs)) == ("paused", 3, 3)
    assert "No progress" in goal["paused_reason"]
    assert session.view()["status"] == "needs_human"
    act_on(service, goal, "resume")
    assert (*summary(service.goal_at_rest(goal)), len(script.runs)) == ("satisfied", 3, 4)


def test_waits_that_the_judge_asks_for_are_no_stall_and_end_by_themselves(service):
    service.script(judge=[verdict(wait_seconds=0.1)] * 4 + [MET])
    session = service.session()
    assert summary(session.pursue()) == ("satisfied", 4)
    assert len(session.frames("turn_waiting")) == 4


def test_advancing_now_cuts_a_wait_short(service):
    script = service.script(judge=[verdict(wait_seconds=3000), MET])
    session = service.session()
    goal = session.goal()
    session.await_status("waiting")
    act_on(service, goal, "advance")
    assert (service.goal_at_rest(goal)["status"], len(script.runs)) == ("satisfied", 1)


def test_runs_that_crash_pause_the_goal_with_the_error(service):
    script = service.script(agent=[Act(crash="out of cheese")])
    goal = service.session().pursue()
    assert (*summary(goal), len(script.runs)) == ("paused", 0, 1)
    assert "out of cheese" in goal["paused_reason"]


@pytest.mark.parametrize(
    ("reply", "asked", "says"), [("Yes, done.", 2, "unreadable"), (Failure(401), 1, "401")]
)
def test_a_judge_that_fails_pauses_the_goal_with_the_true_cause(service, reply, asked, says):
    script = service.script(judge=[reply])
    goal = service.session().pursue()
    assert (*summary(goal), len(script.judgements)) == ("paused", 0, asked)
    assert says in goal["paused_reason"]


def test_a_judges_outage_is_waited_out(service):
    script = service.script(judge=[Failure(429, headers={"Retry-After": "0.2"}), MET])
    session = service.session()
    assert (*summary(session.pursue()), len(script.runs)) == ("satisfied", 0, 1)
    assert len(session.frames("turn_waiting")) == 1


def test_a_users_turn_that_arrives_while_the_judge_thinks_runs_next(service):
    thinking = Hold(NOT_YET)
    script = service.script(judge=[thinking, MET])
    session = service.session()
    goal = session.goal()
    thinking.reached()
    session.send("Also this.")
    thinking.release()
    assert service.goal_at_rest(goal)["status"] == "satisfied"
    assert [run.prompt for run in script.runs[1:]] == ["Also this."]
    assert len(service.items(f"/goals/{goal['id']}/advances")) == 1


def test_a_question_pauses_the_goal_and_its_answer_resumes_it(service):
    script = service.script(reviewer=["HUMAN\nWhich currency?", "ALL_CLEAR"])
    session = service.session()
    goal = session.pursue()
    assert (goal["status"], goal["paused_reason"]) == ("paused", "Which currency?")
    session.await_status("needs_human")
    assert (len(script.runs), len(script.reviews), len(script.judgements)) == (1, 1, 0)
    session.send("Euros.")
    assert service.goal_at_rest(goal)["status"] == "satisfied"


def test_a_plan_that_waits_for_a_person_pauses_the_goal_until_it_is_accepted(service):
    service.script(agent=[Act(plan="The plan."), WORK], judge=[NOT_YET, MET])
    session = service.session(plan_approval="human")
    goal = session.pursue()
    assert (goal["status"], session.view()["status"]) == ("paused", "needs_human")
    act_on(service, goal, "resume")
    assert (service.goal_at_rest(goal)["paused_cause"], len(session.turns())) == ("question", 1)
    session.post("plan/accept", 202, generation=1)
    assert service.goal_at_rest(goal)["status"] == "satisfied"


@pytest.mark.parametrize("during", ["run", "review"])
def test_a_pause_leaves_a_plan_pending(service, during):
    planning, reviewing = Hold(Act(plan="The plan.")), Hold("ALL_CLEAR")
    script = service.script(agent=[planning], reviewer=[reviewing])
    session = service.session()
    goal = session.goal()
    if during == "review":
        planning.release()
    (planning if during == "run" else reviewing).reached()
    act_on(service, goal, "pause")
    script.release_all()
    session.await_status("needs_human")
    assert (session.view()["pending_plan"]["text"], len(script.reviews)) == ("The plan.", during == "review")


def test_a_token_budget_is_checked_before_every_run_and_can_be_raised(service):
    script = service.script(
        agent=[WORK], reviewer=["PROMPT\nMore."] * 2 + ["ALL_CLEAR"], judge=[NOT_YET, MET]
    )
    session = service.session()
    goal = session.pursue(token_budget=2000)
    assert (goal["status"], goal["usage"]["tokens"], len(script.runs)) == ("paused", 2220, 2)
    assert goal["cause"] == "token_budget"
    assert session.turns()[0]["outcome"] == "human"
    service.call("PATCH", f"/goals/{goal['id']}", {"token_budget": 9000, "criteria": ["It is fast."]})
    act_on(service, goal, "resume")
    assert summary(service.goal_at_rest(goal)) == ("satisfied", 1)
    assert "It is fast." in script.runs[2].prompt


def test_a_budget_that_cannot_be_measured_pauses_the_goal_saying_so(service):
    script = service.script(agent=[WORK], judge=[NOT_YET])
    goal = service.session().pursue(cost_budget_usd=5)
    assert (goal["status"], goal["usage"]["cost_usd"], len(script.runs)) == ("paused", None, 1)
    assert "cannot be measured" in goal["paused_reason"]


@pytest.mark.parametrize(
    ("action", "status", "outcome"),
    [
        ("pause", "paused", "cancelled"),
        ("abandon", "abandoned", "cancelled"),
        ("cancel", "paused", "cancelled"),
    ],
)
def test_no_run_starts_once_the_user_has_stopped_the_goal(service, action, status, outcome):
    running = Hold(WORK)
    script = service.script(agent=[running], reviewer=["PROMPT\nMore."])
    session = service.session()
    goal = session.goal()
    running.reached()
    assert "turn is running" in act_on(service, goal, "advance", 409)["detail"]
    session.post("cancel") if action == "cancel" else act_on(service, goal, action)
    running.release()
    eventually(lambda: session.view()["status"] == "idle")
    assert [turn["outcome"] for turn in session.turns()] == [outcome]
    assert (service.goal_at_rest(goal)["status"], len(script.runs), script.judgements) == (status, 1, [])


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"intent": " \n"}, "intent"),
        ({"turn_budget": 0}, "turn_budget"),
        ({"turn_budget": 1001}, "max_goal_turns"),
        ({"token_budget": 0}, "token_budget"),
        ({"cost_budget_usd": -1}, "cost_budget_usd"),
        ({"judge": "checks"}, "needs a check"),
        ({"judge": "nobody"}, "judge"),
    ],
)
def test_a_bad_goal_is_refused_and_stores_nothing(service, body, field):
    session = service.session()
    assert field in session.post("goals", 422, **{"intent": "Ship it.", **body})["detail"]
    assert (service.items("/goals", session_id=session.id), session.turns(), session.frames()) == ([], [], [])


def test_a_session_has_one_live_goal(service):
    service.script(agent=[Hold(WORK)])
    session = service.session()
    goal = session.goal()
    assert goal["id"] in session.post("goals", 409, intent="Another.")["detail"]
