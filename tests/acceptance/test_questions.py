"""The reviewer's questions, and which of the user's turns answer them."""

import pytest

from tests.support.scripts import Act, Hold

QUESTION = "Keep (a) the old table, or (b) the new one?"


def test_an_answer_reaches_the_agent_with_its_question_once(service):
    script = service.script(reviewer=[f"HUMAN\n{QUESTION}", "ALL_CLEAR"])
    session = service.session()
    for prompt in ("Migrate it.", "b", "Thanks."):
        session.run(prompt)
    answer, later = (run.prompt for run in script.runs[1:])
    assert (answer.startswith("b\n"), QUESTION in answer, later) == (True, True, "Thanks.")


def with_a_turn_queued_behind(service, first, reviewer):
    script = service.script(agent=[held := Hold(first), Act()], reviewer=reviewer)
    session = service.session(max_rounds=1)
    session.send("Migrate it.")
    held.reached()
    queued = session.send("Also tidy up.")
    held.release()
    assert service.finished(queued)["outcome"] == "done"
    return script, session


@pytest.mark.parametrize(
    ("first", "reviews", "attention"),
    [
        (Act(), [f"HUMAN\n{QUESTION}"], QUESTION),
        (Act(crash="Out of luck."), [], "Out of luck."),
        (Act(), ["PROMPT\nA flaw."], "A flaw."),
    ],
)
def test_a_turn_that_was_already_queued_leaves_the_session_needing_its_person(
    service, first, reviews, attention
):
    _, session = with_a_turn_queued_behind(service, first, [*reviews, "ALL_CLEAR"])
    assert (session.view()["status"], attention in session.view()["attention"]) == ("needs_human", True)


def test_only_a_turn_sent_after_the_question_answers_it(service):
    script, session = with_a_turn_queued_behind(service, Act(), [f"HUMAN\n{QUESTION}", "ALL_CLEAR"])
    session.run("b")
    assert [QUESTION in run.prompt for run in script.runs] == [False, False, True]
    assert QUESTION in script.reviews[2].prompt
    assert session.view()["status"] == "idle"
