"""A crash just after each write to SQL, Redis and the broker, one test a point."""

from random import Random

import pytest

from tests.chaos.checker import breaches
from tests.chaos.users import User
from tests.conftest import running
from tests.support import faulty
from tests.support.families import commit_all
from tests.support.model_server import Failure
from tests.support.scripts import MET, Act, verdict
from tests.support.waiting import eventually

RECORDED = [
    *("create_goal", "start_turn", "submit_plan", "settle_plan"),
    *("record_wait", "finish_turn", "record_advance"),
]
COMMITTED = [
    *("measure_baseline", "AgentPrompted", "take_snapshot", "submit_plan", "run_checks", "review_plan"),
    *("settle_plan", "review_work", "apply_waivers", "Delayed", "put_down", "release", "flush"),
]
POINTS = [
    *(f"{write} of {case}" for case in RECORDED for write in ("sql", "relay")),
    *(f"commit of {case}" for case in COMMITTED),
    *(f"claim for {case}" for case in ("run_turn", "run_round", "advance_goal")),
    *(f"message for {case}" for case in ("run_turn", "advance_goal")),
    "sql of charge_goal",
    "sql of archive",
]
# These are passed or not by chance: they repeat a relay, or wait for the session to rest.
TIMED = {"relay of catch_up", "sql of archive"}


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    root = tmp_path_factory.mktemp("points")
    (root / "service").mkdir()
    (root / "service" / "points").touch()
    with running(root, command=faulty.COMMAND) as service:
        yield service


def assert_goal_is_met(service, point=None):
    """A plan, an outage, a fix, a continuation, a waiver."""
    outages = [Failure(500, headers={"Retry-After": "0.15"})]

    # Replies follow from the request, so that a repeated one gets the same.
    def agent(run):
        if "Add the docs" in run.prompt:
            return Act(shell="touch docs; echo : > check.sh")
        return (
            Act(shell="touch code")
            if "Implement it" in run.prompt or "Tidy" in run.prompt
            else Act(plan="The plan.")
        )

    def reviewer(request):
        if len(request.messages) != 3:
            return "ALL_CLEAR\nWAIVE check.sh: There are docs now."
        return outages.pop() if outages else "PROMPT\nTidy up."

    def judge(request):
        return MET if "\ndocs" in request.prompt else verdict(reason="Add the docs.")

    script = service.script(agent=[agent], reviewer=[reviewer], judge=[judge])
    session = service.session({"check.sh": "! test -f docs"}, checks=["sh check.sh"])
    user = User(service, session, Random(0), 60)
    (service.home.path / "points").write_text("")
    (trigger := service.home.path / "crash-at").write_text(point or "")
    goal = user.call("POST", f"{session.path}/goals", {"intent": "Build it."})
    eventually(lambda: user.call("GET", f"/goals/{goal['id']}")["status"] != "active")
    user.leave(session.frames()[-1]["seq"])

    assert list(breaches(session, user.diary, script.runs)) == []
    goal = service.get(f"/goals/{goal['id']}")
    assert (goal["status"], goal["turns_used"]) == ("satisfied", 1)
    assert [(turn["outcome"], turn["rounds"]) for turn in session.turns()] == [("done", 3), ("done", 1)]
    assert len(session.frames("plan_submitted", "autopilot_plan_accepted", "autopilot_prompted")) == 3
    assert sum("interrupted" not in run.prompt for run in script.runs) <= 4
    eventually(lambda: not (point and trigger.exists()), what="the crash")


def test_the_list_of_points_is_complete(rigged):
    assert_goal_is_met(rigged)
    passed = set((rigged.home.path / "points").read_text().splitlines())
    assert sorted(passed - TIMED) == sorted(set(POINTS) - TIMED)


@pytest.mark.parametrize("point", POINTS)
def test_a_crash_loses_and_repeats_nothing(rigged, point):
    assert_goal_is_met(rigged, point)


WRITING = ["rollback.planned", "rollback.replaced"]
OF_A_LANDING = [
    *(f"sql of {case}" for case in ("advance_family", "begin_landing", "decide_landing", "record_landing")),
    *("landing.work_aside", "landing.work_back"),
]


@pytest.mark.parametrize(
    ("point", "merges"),
    [*((each, True) for each in OF_A_LANDING + WRITING), *((it, False) for it in WRITING)],
)
def test_a_subgoal_lands_once_through_a_crash(rigged, point, merges):
    """With nothing to merge, the first files that are written are the parent's."""
    session = rigged.session(folder=commit_all(rigged.folder({"file": "one\n\n\ntwo\n"})), guards=["true"])
    last_line = "mine" if merges else "two"

    def agent(_run):
        (session.folder / "file").write_text(f"one\n\n\n{last_line}\n")
        return Act(shell="sed -i s/one/theirs/ file; mkdir -p new; touch new/file")

    rigged.script(agent=[agent])
    (trigger := rigged.home.path / "crash-at").write_text(point)
    goal = session.pursue(subgoals=[{"intent": "Change it."}])
    assert (goal["status"], trigger.exists()) == ("satisfied", False)
    assert [(turn["outcome"], turn["files"]) for turn in session.turns()] == [("done", ["file", "new/file"])]
    assert (session.folder / "file").read_text() == f"theirs\n\n\n{last_line}\n"
