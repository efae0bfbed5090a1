"""The judge's verdicts on criteria, and what a goal may spend."""

import pytest

from tests.support.scripts import MET, NOT_YET, Act, Hold, verdict

WORK = Act(shell="echo more >> work.txt")
CRITERIA = ["It exports.", "It has docs."]


def criteria(**met):
    numbers = {"exports": 1, "docs": 2}
    return [{"number": numbers[name], "met": it, "evidence": f"About {name}."} for name, it in met.items()]


def test_a_continuation_names_the_criteria_that_are_still_unmet(service):
    script = service.script(agent=[WORK], judge=[verdict(criteria=criteria(exports=True, docs=False)), MET])
    assert service.session().pursue(criteria=CRITERIA)["status"] == "satisfied"
    unmet = script.runs[1].prompt.partition("# Still unmet")[2]
    assert ("It has docs.: About docs." in unmet, "exports" in unmet) == (True, False)


def test_a_goal_is_not_met_over_an_unmet_criterion(service):
    service.script(agent=[WORK], judge=[verdict(ok=True, criteria=criteria(exports=True, docs=False))])
    assert service.session().pursue(criteria=CRITERIA, turn_budget=1)["status"] == "abandoned"


def test_a_criterion_that_the_judge_leaves_out_keeps_its_last_verdict(service):
    first, second = verdict(criteria=criteria(docs=False)), verdict(ok=True, criteria=criteria(exports=True))
    service.script(agent=[WORK], judge=[first, second])
    goal = service.session().pursue(criteria=CRITERIA, turn_budget=2)
    assert (goal["status"], goal["last_verdict"]["criteria"]) == (
        "abandoned",
        criteria(exports=True, docs=False),
    )


@pytest.mark.parametrize("way", ["resume", "reply"])
def test_a_goal_whose_budget_is_spent_goes_on_only_once_it_is_raised(service, way):
    script = service.script(agent=[WORK], judge=[NOT_YET, MET])
    session = service.session()
    goal = session.pursue(token_budget=1)
    call = (
        (f"/goals/{goal['id']}/resume", {})
        if way == "resume"
        else (f"{session.path}/turns", {"prompt": "Go."})
    )

    assert "tokens is reached" in service.call("POST", *call, 409)["detail"]
    assert (len(script.runs), len(script.judgements)) == (1, 1)

    service.call("PATCH", f"/goals/{goal['id']}", {"token_budget": 9000})
    service.call("POST", *call, 202)
    assert service.goal_at_rest(goal)["status"] == "satisfied"


def test_a_goal_shows_its_spend_in_mid_turn_and_keeps_it_when_abandoned(either_service):
    service = either_service
    service.script(agent=[Act(tokens=50_000)], reviewer=[review := Hold("ALL_CLEAR")])
    session = service.session()
    path = f"/goals/{session.goal()['id']}"
    review.reached()
    assert service.get(path)["usage"]["tokens"] == 50_000
    service.post(f"{path}/abandon")
    turn = service.finished(session.turns()[0])
    assert service.get(path)["usage"] == pytest.approx(turn["usage"])
