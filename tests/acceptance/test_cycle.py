"""The cycle through REST, real workers and the websocket."""

import json
import random
import time

import httpx
import pytest

from app.core.prompts import AUTOPILOT_INJECTION_PREAMBLE
from tests.support.cases import cases, frame_label
from tests.support.model_server import Failure
from tests.support.scripts import MET, NOT_YET, Act, Hold
from tests.support.service import receive_until
from tests.support.waiting import eventually

REPLIES = {
    "all_clear": "ALL_CLEAR",
    "ignore": "IGNORE",
    "human": "HUMAN\nWhich one?",
    "prompt": "PROMPT\nDo more.",
    "error": Failure(401),
}
ACTS = {"work": Act(), "plan": Act(plan="1. Do it."), "drafting": Act(drafting=True)}
OUTCOMES = {"cancel": "cancelled", "stale": "superseded"}


def sample_of_paths():
    """One path for each way of ending."""
    # Only the races can come between a verdict and its acceptance, and a read-only revision cannot do work.
    unstageable = ("accept:stale", "plan_review:prompt,run:work")
    paths = [
        each for each in cases("cycle_paths") if not any(it in ",".join(each["steps"]) for it in unstageable)
    ]
    random.Random(2).shuffle(paths)
    return list({(each["steps"][-1], str(each["frames"][-1:])[:20]): each for each in paths}.values())


@pytest.mark.parametrize("path", sample_of_paths(), ids=lambda path: ",".join(path["steps"]))
def test_a_path_gives_its_frames(service, path):
    session = service.session(max_rounds=path["max_rounds"])

    def interfere(result, reply):
        def act(_request):
            if result == "cancel":
                session.post("cancel", 202)
            else:
                session.post("plan/reject", 202, generation=session.view()["pending_plan"]["generation"])
            return reply

        return act

    agent, reviewer = [ACTS[path["start"]]], []
    for step, result in (each.split(":") for each in path["steps"]):
        if step in ("run", "implement"):
            agent.append(ACTS.get(result) or interfere(result, Act()))
        elif step != "accept":
            reviewer.append(REPLIES.get(result) or interfere(result, "ALL_CLEAR"))
    script = service.script(agent=agent, reviewer=reviewer)

    with session.listen() as socket:
        session.send()
        frames = receive_until(socket, "turn_finished")

    verdicts = [
        each for each in frames if each["type"].startswith("autopilot_") and "review" not in each["type"]
    ]
    assert [frame_label(each["type"], each["data"]) for each in verdicts] == path["frames"]
    ending = OUTCOMES.get(result) or verdicts[-1]["type"].removeprefix("autopilot_")
    assert frames[-1]["data"]["outcome"] == ending
    assert (len(script.runs), len(script.reviews)) == (len(agent), len(reviewer))
    assert [each["seq"] for each in frames] == list(range(1, len(frames) + 1))
    assert session.frames() == frames


def test_a_failing_check_blocks_approval_until_the_agent_mends_it(either_service):
    script = either_service.script(agent=[Act(say="I saved out.md."), Act(shell="echo hello > out.md")])
    session = either_service.session(checks=["test -f out.md"])

    turn = session.run("Write out.md.")

    assert (turn["outcome"], turn["rounds"], turn["files"]) == ("done", 2, ["out.md"])
    assert [(check["command"], check["exit_code"]) for check in turn["checks"]] == [("test -f out.md", 0)]
    first, fix = script.runs
    assert first.prompt.startswith("Write out.md.")
    assert "`test -f out.md` (already failed" in first.prompt
    body = session.frames("autopilot_prompted")[0]["data"]["body"]
    assert "`test -f out.md` FAILED" in body
    assert fix.prompt == f"{AUTOPILOT_INJECTION_PREAMBLE}\n\n{body}"
    assert fix.conversation == first.conversation
    assert [each["data"]["exit_code"] for each in session.frames("check_result")] == [1, 1, 0]
    assert "+hello" in script.reviews[1].prompt
    assert turn["usage"]["tokens"] == 2 * 1000 + 2 * 110
    assert turn["usage"]["cost_usd"] is None


def test_each_review_only_appends_to_the_last_and_the_next_turn_starts_afresh(service):
    edits = [Act(shell=f"echo content-{number} > {number}.txt") for number in range(4)]
    script = service.script(agent=edits, reviewer=["PROMPT\nAdd one.", "PROMPT\nAdd two.", "ALL_CLEAR"])
    session = service.session()
    session.run("First.")
    session.run("Second.")

    one, two, three, afresh = script.reviews
    for earlier, later in ((one, two), (two, three)):
        messages = json.dumps(earlier.body["messages"], separators=(",", ":"))[:-1].encode()
        assert later.raw.startswith(earlier.raw[: earlier.raw.index(messages) + len(messages)])
    assert "content-2" in three.prompt
    assert "content-1" not in three.prompt
    assert "injected by Autopilot" in three.prompt
    assert len(afresh.messages) == 1
    assert "First." not in afresh.prompt


def test_flower_lists_a_three_round_turn_as_a_chain(service):
    service.script(reviewer=["PROMPT\nOne.", "PROMPT\nTwo.", "ALL_CLEAR"])
    turn = service.session().run()

    def chain():
        tasks = service.http.get(f"{service.flower_url}/api/tasks").json().values()
        own = sorted(
            (each for each in tasks if turn["id"] in (each["args"] or "")), key=lambda each: each["received"]
        )
        return [each["state"] for each in own] == ["SUCCESS"] * 4 and own

    tasks = eventually(chain)
    assert [each["name"] for each in tasks] == ["autopilot.run_turn", *["autopilot.run_round"] * 3]
    assert [each["parent_id"] for each in tasks[1:]] == [each["uuid"] for each in tasks[:-1]]
    assert {each["root_id"] for each in tasks} == {tasks[0]["uuid"]}


@pytest.mark.parametrize("path", ["/", "/api/tasks", "/metrics"])
def test_flower_needs_the_token(service, path):
    url = service.flower_url + path
    assert httpx.get(url, trust_env=False).status_code == 401
    assert httpx.get(url, auth=("me", "wrong"), trust_env=False).status_code == 401
    assert httpx.get(url, auth=("me", service.environ["AUTOPILOT_TOKEN"]), trust_env=False).status_code == 200


def test_an_unreadable_review_is_asked_for_once_more_then_goes_to_a_person(service):
    script = service.script(reviewer=["Nice work.", "ALL_CLEAR", "", "Looks fine to me."])
    session = service.session()
    assert session.run()["outcome"] == "done"
    turn = session.run()
    assert (turn["outcome"], len(script.reviews)) == ("human", 4)
    assert "Looks fine to me." in turn["reason"]
    assert session.view()["status"] == "needs_human"


def test_the_reviewer_of_an_answer_is_shown_what_it_answers(service):
    script = service.script(reviewer=["HUMAN\nWhich currency?", "ALL_CLEAR"])
    session = service.session()
    session.run("Add prices.")
    session.run("Euros.")
    assert all(part in script.reviews[1].prompt for part in ("Add prices.", "Which currency?", "Euros."))
    assert script.runs[1].prompt.startswith("Euros.\n")
    assert session.view()["status"] == "idle"


def test_without_autopilot_a_turn_ends_after_its_run_and_its_checks(service):
    script = service.script()
    turn = service.session(autopilot=False, checks=["exit 3"]).run()
    assert (turn["outcome"], turn["checks"][0]["exit_code"], script.reviews) == ("unreviewed", 3, [])


def test_ignore_stands_over_a_failing_check_only_if_no_file_changed(service):
    service.script(agent=[Act(), Act(shell="touch new")], reviewer=["IGNORE"])
    session = service.session(checks=["false"], max_rounds=1)
    assert [session.run()["outcome"] for _ in range(2)] == ["ignored", "capped"]


def test_a_review_that_meets_two_server_errors_is_retried_unknown_to_the_agent(either_service):
    soon = Failure(500, headers={"Retry-After": "0.2"})
    script = either_service.script(reviewer=[Failure(500), soon, "ALL_CLEAR"])
    session = either_service.session()
    turn = session.run()
    assert (turn["outcome"], turn["rounds"], len(script.runs), len(script.reviews)) == ("done", 1, 1, 3)
    assert len(session.frames("turn_waiting")) == 2
    assert script.reviews[0].messages == script.reviews[2].messages


def test_a_reviewer_that_always_finds_more_is_capped_with_its_last_finding(either_service):
    either_service.script(reviewer=["PROMPT\nFirst flaw.", "PROMPT\nSecond flaw."])
    turn = either_service.session(max_rounds=2).run()
    assert turn["outcome"] == "capped"
    assert turn["reason"].endswith("Second flaw.")


def test_cancel_stops_the_running_turn_drops_the_queued_and_spares_later_ones(either_service):
    running = Hold(Act())
    script = either_service.script(agent=[running, Act()])
    session = either_service.session()
    before = [session.send("One."), session.send("Two.")]
    running.reached()
    session.post("cancel", 202)
    after = session.send("Three.")

    outcomes = [either_service.finished(each)["outcome"] for each in (*before, after)]
    assert outcomes == ["cancelled", "cancelled", "done"]
    assert [run.prompt for run in script.runs][1:] == ["Three."]
    assert "Earlier, the user asked:\nOne." in script.reviews[0].prompt
    assert len(session.frames("turn_finished")) == 3
    assert either_service.redis().get(f"autopilot:{{{session.id}}}:cancel") == b"2"


def test_cancel_ends_a_wait_for_quota(service):
    script = service.script(agent=[Act(limit_until=time.time() + 3600)])
    session = service.session()
    turn = session.send()
    session.await_status("waiting")
    assert service.get(f"/turns/{turn['id']}")["status"] == "waiting"
    session.post("cancel")
    assert (service.finished(turn)["outcome"], len(script.runs)) == ("cancelled", 1)


def test_sessions_in_other_folders_see_nothing_of_each_other(either_service):
    holds = [Hold(Act(say="Said to one.")), Hold(Act(say="Said to two."))]
    script = either_service.script(agent=holds)
    one, two = either_service.session(), either_service.session()
    first = one.send("Private to one.")
    holds[0].reached()
    second = two.send("Private to two.")
    holds[1].reached()
    one.post("cancel")
    assert either_service.finished(first)["outcome"] == "cancelled"
    holds[1].release()
    assert either_service.finished(second)["outcome"] == "done"
    assert "to one" not in json.dumps(two.frames()) + script.reviews[0].text
    assert "to two" not in json.dumps(one.frames())


def test_sessions_on_nested_folders_take_turns(service):
    held = Hold(Act())
    script = service.script(agent=[held, Act()])
    outer = service.session({"inner/a.txt": "a"})
    inner, apart = service.session(folder=outer.folder / "inner"), service.session()
    first = outer.send()
    held.reached()
    second = inner.send()
    assert apart.run()["outcome"] == "done"
    assert "this folder" in inner.await_frame("turn_waiting")["data"]["reason"]
    assert (inner.view()["status"], inner.frames("turn_started")) == ("waiting", [])
    held.release()
    assert service.finished(second)["started_at"] >= service.finished(first)["finished_at"]
    assert len(script.runs) == 3


def test_a_run_that_is_cut_off_has_unknown_usage_not_none_at_all(service):
    service.script(agent=[Act(shell="true", crash="Oh.")])
    usage = service.session().run()["usage"]
    assert (usage["tokens"], usage["cost_usd"], usage["incomplete"]) == (None, None, True)


def test_a_cancel_before_the_agent_has_counted_anything_leaves_a_token_budget_measurable(service):
    service.script(agent=[silent := Hold(Act()), Act()], judge=[NOT_YET, MET])
    session = service.session()
    goal = session.goal(token_budget=500_000)
    silent.reached()
    session.post("cancel")
    service.finished(session.turns()[0])
    service.post(f"/goals/{goal['id']}/resume")
    goal = service.goal_at_rest(goal)
    assert (goal["status"], goal["usage"]["tokens"], goal["usage"]["incomplete"]) == ("satisfied", 1330, True)


def test_a_folder_that_has_gone_is_reported_when_the_turn_starts(service):
    session = service.session()
    session.folder.rmdir()
    turn = session.run()
    assert turn["outcome"] == "error"
    assert str(session.folder) in turn["reason"]


def test_requests_that_never_reached_the_agent_go_with_the_next_prompt_that_does(service):
    script, session = service.script(), service.session()

    def fail(*prompts):
        away = session.folder.rename(f"{session.folder}-away")
        assert {session.run(each)["outcome"] for each in prompts} == {"error"}
        away.rename(session.folder)

    fail("Paint the shed.", "In blue.")
    session.run("Try again.")
    fail("Now the fence.")
    session.run("Once more.")

    first, second = script.runs
    assert first.prompt.startswith("Try again.\n")
    assert first.prompt.index("Paint the shed.") < first.prompt.index("In blue.")
    assert second.conversation == first.conversation
    assert "Now the fence." in second.prompt
    assert "Paint the shed." not in second.prompt
