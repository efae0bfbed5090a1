"""Finding sessions: by stage, by words and by folder."""

from tests.support.scripts import NOT_YET, Act


def ids(service, **filters):
    return [each["id"] for each in service.items("/sessions", **filters)]


def test_a_failure_needs_the_user_until_it_is_dismissed(service):
    service.script(agent=[Act(crash="Out of memory.")])
    session = service.session()
    session.run()
    assert ids(service, stage="needs_you", workspace=str(session.folder)) == [session.id]
    after = session.post("dismiss", last_turn=1)
    assert (after["stage"], after["failure"], after["last_outcome"]) == ("finished", "error", "error")


def test_a_goal_out_of_turns_needs_the_user_unlike_one_that_they_abandoned(service):
    service.script(judge=[NOT_YET])
    spent, dropped = service.session(), service.session()
    spent.pursue(turn_budget=1)
    service.post(f"/goals/{dropped.pursue(token_budget=1)['id']}/abandon")
    stages = [(view["stage"], view["failure"]) for view in (spent.view(), dropped.view())]
    assert stages == [("needs_you", "out_of_turns"), ("finished", None)]
    assert spent.view()["detail"] == "Not there yet."


def test_dismissing_an_old_question_leaves_a_newer_one(service):
    service.script(reviewer=["HUMAN\nWhich port?", "HUMAN\nWhich host?"])
    session = service.session()
    session.run()
    session.run("8080")
    session.post("dismiss", 409, last_turn=1)
    assert session.view()["attention"] == "Which host?"


def test_a_stage_is_paged_by_latest_change_and_counted(either_service):
    folder = either_service.folder()
    first, second = (either_service.session(folder=folder) for _ in range(2))
    first.run()
    here = {"workspace": str(folder), "limit": 1}
    assert ids(either_service, **here) == [second.id, first.id]
    assert ids(either_service, stage="finished", **here) == [first.id, second.id]
    assert either_service.get("/sessions", count=True, **here)["total"] == 2
    assert either_service.get("/workspaces", limit=1)["items"] == [str(folder)]


def test_a_search_wants_every_word_in_any_case_and_knows_no_wildcard(either_service):
    session = either_service.session(autopilot=False)
    session.run("Mend the Überweisung form.")
    session.run("Reach 100% in zanzibar.")
    found = {
        words: session.id in ids(either_service, search=words)
        for words in ("überweisung ZANZIBAR", "100%", session.id[:6], "zanzibar madagascar", "zan_ibar")
    }
    assert list(found.values()) == [True, True, True, False, False], found


def test_a_receipt_tells_whether_a_request_arrived_without_repeating_it(service):
    session = service.session()
    sent = {"path": f"/v1{session.path}/turns", "key": "first"}
    assert service.call("GET", "/receipt", params=sent) == {"arrived": False, "id": None}
    turn = service.call(
        "POST", f"{session.path}/turns", {"prompt": "Go."}, headers={"Idempotency-Key": "first"}
    )
    assert service.call("GET", "/receipt", params=sent) == {"arrived": True, "id": turn["id"]}
