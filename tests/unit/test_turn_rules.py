"""A turn's steps and writes, as the pure function gives them."""

import pytest

from app.core.cycle import Halted
from app.core.evidence import Changes, CheckResult, Evidence
from app.core.options import SessionOptions
from app.core.review.coverage import Coverage
from app.core.turn import events
from app.core.turn.memory import Memory
from app.core.turn.opening import TurnRequest, open_turn
from app.core.turn.transitions import advance_turn, overruled
from app.core.verdicts import Verdict
from app.supervisor.turn import saved_state

PASSING = (CheckResult("true", 0, ""),)
RESULTS = {
    "prepare": events.Prepared(),
    "measure_baseline": events.BaselineMeasured(PASSING),
    "run_agent": events.AgentFinished(None, False),
    "take_snapshot": events.SnapshotTaken(Changes(), Changes(), ()),
    "run_checks": events.ChecksFinished(Evidence(PASSING), Changes()),
    "review_work": events.ReviewerAnswered(Verdict("all_clear"), (), None, Coverage()),
}


def opened(**options):
    options = SessionOptions("/project", "agent", "reviewer", **options)
    return open_turn(TurnRequest("id", 1, "user", "Do it."), options, Memory(), None)


def walk(state):
    while state.step.kind != "finish":
        transition = advance_turn(state, RESULTS[state.step.kind])
        yield state, transition
        state = transition.state


def committed(state):
    return [before.step.kind for before, transition in walk(state) if transition.save == "commit"]


def test_a_turn_with_a_new_check_takes_every_step():
    assert [state.step.kind for state, _ in walk(opened(checks=("true",)))] == list(RESULTS)


def test_without_checks_only_the_snapshot_and_the_review_cost_a_commit():
    assert committed(opened()) == ["take_snapshot", "review_work"]


def test_a_baseline_that_is_known_costs_no_commit():
    state = advance_turn(opened(checks=("true",)), events.Prepared(PASSING)).state
    assert committed(state) == ["take_snapshot", "run_checks", "review_work"]


def test_every_state_reads_back_as_itself():
    for _, transition in walk(opened(checks=("true",))):
        assert saved_state.load(saved_state.dump(transition.state)) == transition.state


def test_a_cancel_keeps_the_results_of_the_checks_that_it_overtook():
    before, refused = next(
        each for each in walk(opened(checks=("true",))) if each[0].step.kind == "run_checks"
    )
    state = overruled(before, refused.state, Halted("cancelled")).state
    assert (state.step.outcome, state.cycle.round, state.work.evidence.checks) == ("cancelled", 0, PASSING)


def test_an_event_of_another_step_is_refused():
    with pytest.raises(ValueError, match="ChecksFinished cannot end a prepare step"):
        advance_turn(opened(), RESULTS["run_checks"])
