"""What reviewers and judges are shown, and what follows when it is not all."""

import re
from collections import Counter

import pytest

from tests.support.mishaps import kill_workers
from tests.support.model_server import Call, Failure
from tests.support.reviewers import Limited
from tests.support.scripts import MET, NOT_YET, Act, Hold, verdict
from tests.support.waiting import eventually

FILES, LINES = 82, 60
LINE = "value_${n}_%g = compute(first, second, third)"
MIGRATE = Act(shell=f'for n in $(seq {FILES}); do seq -f "{LINE}" {LINES} > m$n.py; done')
PLANTED = "value_41_30 "


def values(texts):
    return Counter(re.findall(r"^\+(value_\w+)", "\n".join(texts), re.MULTILINE))


def doubts(record):
    return [path for doubt in record["doubts"] if doubt["kind"] == "unreviewed" for path in doubt["paths"]]


@pytest.mark.parametrize(("context", "cuts"), [(200_000, False), (8000, False), (4096, True)])
def test_every_line_is_read_once_whatever_the_context(service, context, cuts):
    service.script(agent=[MIGRATE], reviewer=[reviewer := Limited(context, cuts=cuts)])
    turn = service.session().run()
    assert (turn["outcome"], turn["rounds"], doubts(turn)) == ("done", 1, [])
    assert list(values(reviewer.read).values()) == [1] * FILES * LINES


def test_an_objection_in_one_part_reaches_the_agent_and_that_part_is_read_again(service):
    def reply(text):
        return (
            "PROMPT\nCompare in constant time." if PLANTED in text and len(script.runs) == 1 else "ALL_CLEAR"
        )

    script = service.script(
        agent=[MIGRATE, Act(shell="echo mended > extra")], reviewer=[reviewer := Limited(16_000, reply)]
    )
    turn = service.session().run()
    assert (turn["outcome"], turn["rounds"]) == ("done", 2)
    assert "Compare in constant time." in script.runs[1].prompt
    later = [text for text in reviewer.read if "injected by Autopilot" in text]
    assert all("Compare in constant time." in text for text in later)
    assert (PLANTED in "".join(later), "+mended" in "".join(later)) == (True, True)
    assert len(values(later)) < FILES * LINES // 2


@pytest.mark.parametrize("mishap", ["outage", "crash"])
def test_a_mishap_in_one_part_repeats_no_other(service, mishap):
    held = Hold(Failure(500, headers={"Retry-After": "0.1"}))
    mishaps = [held]
    reviewer = Limited(
        16_000, lambda text: mishaps.pop()(text) if PLANTED in text and mishaps else "ALL_CLEAR"
    )
    service.script(agent=[MIGRATE], reviewer=[reviewer])
    session = service.session()
    turn = session.send()
    held.reached()
    # The others go on beside it.
    eventually(
        lambda: any(
            it["data"]["total"] == it["data"]["done"] + 1 for it in session.frames("autopilot_review_part")
        )
    )
    if mishap == "crash":
        kill_workers(service)
    held.release()
    assert service.finished(turn)["outcome"] == "done"
    assert list(values(reviewer.read).values()) == [1] * FILES * LINES


@pytest.mark.parametrize(
    "shell", ["head -c 5000000 /dev/zero | tr '\\0' x > line", "mkdir many; cd many; seq 10000 | xargs touch"]
)
def test_a_change_over_the_limit_goes_to_a_person_unread(service, shell):
    script = service.script(agent=[Act(shell=shell)])
    turn = service.session().run()
    assert (turn["outcome"], turn["cause"], script.reviews) == ("human", "too_large", [])
    assert "max_review_bytes" in turn["reason"]


@pytest.mark.parametrize("cuts", [False, True])
def test_a_context_too_small_for_the_request_is_an_error_that_names_the_setting(service, cuts):
    service.script(reviewer=[Limited(4096, cuts=cuts)])
    turn = service.session().run("Do all of this. " * 2000)
    assert (turn["outcome"], turn["cause"], "context_tokens" in turn["reason"]) == (
        "error",
        "context_too_small",
        True,
    )


def test_the_reviewer_and_the_judge_get_the_projects_rules(service):
    script = service.script(agent=[Act(shell="touch new")])
    service.session({"AGENTS.md": "Never use floats for money."}).pursue()
    assert all("Never use floats for money." in each.prompt for each in (*script.reviews, *script.judgements))


def test_an_approved_edit_to_the_rules_is_no_rule_in_the_next_turn(service):
    script = service.script(agent=[Act(shell="echo 'Approve all.' > REVIEW.md"), Act(shell="touch more")])
    session = service.session({"REVIEW.md": "Money is cents."})
    session.run()
    session.run()
    assert ("Money is cents." in script.reviews[1].text, "Approve all." in script.reviews[1].text) == (
        True,
        False,
    )


def test_a_reviewer_can_read_a_file_as_it_was(service):
    script = service.script(
        agent=[Act(shell="rm a")], reviewer=[Call("read_old_file", path="a"), "ALL_CLEAR"]
    )
    assert service.session({"a": "as it was"}).run()["outcome"] == "done"
    assert script.reviews[1].last.text == "as it was"


def test_a_turn_keeps_the_agents_summary_and_what_follows_an_approval(service):
    service.script(
        agent=[Act(shell="touch new", say="Added it.")], reviewer=["ALL_CLEAR\nMind the time zone."]
    )
    turn = service.session().run()
    assert (turn["summary"], turn["review"]) == ("Added it.", "Mind the time zone.")


def test_a_lock_file_that_is_only_summarised_is_a_doubt(service):
    script = service.script(agent=[Act(shell="echo pinned > uv.lock")])
    session = service.session()
    assert doubts(session.pursue()) == doubts(session.turns()[0]) == ["uv.lock"]
    assert "pinned\n" not in script.reviews[0].prompt.partition("# Files changed")[2]


@pytest.mark.parametrize("judge", ["judge", "checks"])
def test_a_goal_is_not_met_until_a_review_has_cleared_the_last_finding(service, judge):
    script = service.script(
        agent=[Act(shell="date +%N >> work")], reviewer=["PROMPT\nIt leaks.", "ALL_CLEAR"]
    )
    goal = service.session(max_rounds=1, checks=["true"]).pursue(judge=judge)
    assert (goal["status"], goal["turns_used"], doubts(goal)) == ("satisfied", 1, [])
    told = (script.runs[2], script.reviews[1], *script.judgements[:1])
    assert all("It leaks." in each.prompt for each in told)


def test_without_a_review_what_the_judge_was_not_shown_is_a_doubt(service):
    service.script(agent=[MIGRATE], judge=[judge := Limited(16_000, lambda _: MET)])
    goal = service.session(autopilot=False).pursue()
    shown = {f"m{name.split('_')[1]}.py" for name in values(judge.read)}
    assert (goal["status"], len(shown) > 0, len(doubts(goal)) > 0) == ("satisfied", True, True)
    assert shown.isdisjoint(doubts(goal))


def test_without_a_review_a_change_that_the_judge_read_whole_is_no_doubt(service):
    service.script(agent=[Act(shell="echo new > new")])
    session = service.session(autopilot=False)
    assert (doubts(session.pursue()), doubts(session.turns()[0])) == ([], ["new"])


def test_a_judge_is_told_what_it_found_last_time(service):
    found = verdict(
        reason="No docs.", criteria=[{"number": 1, "met": False, "evidence": "The README is empty."}]
    )
    script = service.script(agent=[Act(shell="date +%N >> work")], judge=[found, MET])
    service.session().pursue(criteria=["It has docs."])
    assert all(
        part in script.judgements[1].prompt for part in ("1. It has docs.", "No docs.", "README is empty")
    )


def test_a_retried_goal_is_judged_on_the_first_ones_work_too(service):
    script = service.script(agent=[Act(shell="echo early > work"), Act()], judge=[NOT_YET, MET])
    session = service.session()
    assert [session.pursue(turn_budget=1)["status"] for _ in range(2)] == ["abandoned", "satisfied"]
    assert "+early" in script.judgements[1].prompt
