"""Each step of a turn, called by itself."""

import json
from contextlib import ExitStack

import pytest

from app.core.cycle import Halted, PlanSettled
from app.core.failures import SetupFailed
from app.core.tasks import turn_task
from app.core.turn.events import AgentFinished, Prepared
from app.store.records import Session, Turn
from app.supervisor.commands import goals, sessions, turns
from app.supervisor.leasing import lease_on
from app.supervisor.record.archive import frames_after
from app.supervisor.turn import saved_state
from app.supervisor.turn.driver import take_step
from app.supervisor.turn.end import finish_turn
from app.supervisor.turn.running import RunningTurn
from app.supervisor.turn.start import start_turn
from app.supervisor.turn.steps import agent, plans, review, workspace
from tests.integration.workspace.project import sh
from tests.support.scripts import Act


@pytest.fixture
def turn_at(parts, unstarted):
    """A new session's first turn, taken as far as the step of that kind."""

    def claimed(session_id, task):
        lease = leases.enter_context(lease_on(parts, session_id, task))
        assert lease.claim() == "ok"
        return lease

    def reach(kind, folder=None, goal=False, **options):
        folder = folder or unstarted.folder({"a.txt": "old\n"})
        session = sessions.create_session(parts, workspace=str(folder), **options)
        if goal:
            goals.create_goal(parts, session.id, intent="Reach it.")
        else:
            turns.submit_turn(parts, session.id, "Do it.", plan=False)
        turn_id = parts.store.get(Session, session.id).turn_id
        lease = claimed(session.id, turn_task(turn_id))
        turn = RunningTurn(parts, lease, start_turn(parts, lease, turn_id))
        while True:
            turn.lease.serve_turn(turn_id, 1)
            if turn.state.step.kind == kind:
                return turn
            take_step(turn)
            if not turn.lease.held:  # a round has begun, as a task of its own
                lease = claimed(session.id, turn.state.task)
                turn = RunningTurn(parts, lease, saved_state.load(lease.state))

    with ExitStack() as leases:
        yield reach


def session_of(turn):
    return turn.service.store.get(Session, turn.lease.session_id)


def test_preparing_makes_the_clone(turn_at, unstarted):
    folder = unstarted.folder({"a.txt": "old\n"})
    sh("git init -q; git add .; git -c user.name=U -c user.email=u@example.com commit -qm first", folder)
    turn = turn_at("prepare", folder, isolated=True)
    assert workspace.prepare(turn) == Prepared()
    assert (turn.workspace.path / "a.txt").read_text() == "old\n"


def test_preparing_names_a_setup_that_fails_by_its_cause(turn_at, unstarted):
    folder = unstarted.folder({"a.txt": "old\n"})
    sh("git init -q; git add .; git -c user.name=U -c user.email=u@example.com commit -qm first", folder)
    with pytest.raises(SetupFailed):
        workspace.prepare(turn_at("prepare", folder, isolated=True, setup=("false",)))


def test_nothing_is_prepared_for_a_paused_goal(turn_at, parts):
    turn = turn_at("prepare", goal=True)
    goals.pause(parts, turn.state.goal_id)
    assert workspace.prepare(turn).reason.cause == "goal_paused"


def test_the_baseline_runs_the_checks_before_the_agent(turn_at, unstarted):
    script = unstarted.script()
    turn = turn_at("measure_baseline", checks=("grep -q new a.txt",))
    measured = workspace.measure_baseline(turn, turn.state.step)
    assert ([check.exit_code for check in measured.checks], script.runs) == ([1], [])


def test_the_agents_conversation_is_saved_before_it_is_prompted(turn_at, unstarted):
    turn, saved = turn_at("run_agent"), []

    def look(_run):
        saved.append(turn.service.redis.client.hget(f"autopilot:{{{turn.lease.session_id}}}:live", "state"))
        return Act()

    unstarted.script(agent=[look])
    assert agent.run_agent(turn, turn.state.step) == AgentFinished(None, False)
    assert saved_state.load(saved[0]).step.prompt_sent


def test_the_snapshot_finds_what_the_run_wrote(turn_at, unstarted):
    unstarted.script(agent=[Act(shell="echo new > a.txt")])
    assert workspace.take_snapshot(turn_at("take_snapshot")).turn.files == ("a.txt",)


def test_the_checks_see_the_runs_work(turn_at, unstarted):
    unstarted.script(agent=[Act(shell="echo new > a.txt")])
    finished = workspace.run_checks(turn_at("run_checks", checks=("grep -q new a.txt",)))
    assert [check.exit_code for check in finished.evidence.checks] == [0]


def test_the_review_is_shown_the_change(turn_at, unstarted):
    script = unstarted.script(agent=[Act(shell="echo new > a.txt")], reviewer=["PROMPT\nMore."])
    turn = turn_at("review_work")
    assert review.review(turn, turn.state.step).verdict.body == "More."
    assert "+new" in script.reviews[0].prompt


def test_a_plan_that_is_submitted_twice_is_stored_once(turn_at, unstarted):
    unstarted.script(agent=[Act(plan="The plan.")])
    turn = turn_at("submit_plan")
    assert plans.submit_plan(turn, turn.state.step) == plans.submit_plan(turn, turn.state.step)
    assert session_of(turn).plan_generation == 1


def test_settling_a_plan_can_be_repeated(turn_at, unstarted):
    unstarted.script(agent=[Act(plan="The plan.")])
    turn = turn_at("settle_plan")
    assert [plans.settle_plan(turn, turn.state.step) for _ in range(2)] == [PlanSettled()] * 2


def test_settling_a_plan_loses_to_the_user(turn_at, unstarted, parts):
    unstarted.script(agent=[Act(plan="The plan.")])
    turn = turn_at("settle_plan")
    turns.decide_plan(parts, turn.lease.session_id, 1, accept=False)
    assert plans.settle_plan(turn, turn.state.step) == Halted("superseded")


def test_the_end_gives_the_record_its_cause(turn_at, unstarted, parts):
    unstarted.script(reviewer=["HUMAN\nWhich?"])
    turn = turn_at("finish")
    finish_turn(turn, turn.state.step)
    archived_seq = session_of(turn).archived_seq
    last_frame = json.loads(frames_after(parts, turn.lease.session_id, archived_seq)[-1])
    assert parts.store.get(Turn, turn.state.id).cause == last_frame["data"]["cause"] == "question"
