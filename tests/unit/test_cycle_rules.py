import pytest

from app.core import prompts
from app.core.causes import Reason
from app.core.cycle import (
    Cycle,
    Finish,
    Halted,
    Plan,
    PlanSettled,
    Reviewed,
    ReviewPlan,
    ReviewWork,
    Run,
    RunEnded,
    SettlePlan,
    advance_cycle,
    closing_frames,
    weigh,
)
from app.core.evidence import CheckResult, Evidence
from app.core.verdicts import Verdict
from tests.support.cases import cases, frame_label

PLAN = Plan(1, "The plan.")
EVENTS = {
    "work": RunEnded(),
    "plan": RunEnded(PLAN, plan_mode=True),
    "drafting": RunEnded(plan_mode=True),
    "ok": PlanSettled(),
    "cancel": Halted("cancelled"),
    "stale": Halted("superseded"),
    "error": Halted("error", Reason("step_failed", "No such model.")),
    **{each: Reviewed(Verdict(each, "Why.")) for each in ("all_clear", "ignore", "prompt", "human")},
}
FAILING = Evidence((CheckResult("pytest", 1, "1 failed"),))


def name_of(step):
    if isinstance(step, Run):
        return "implement" if step.purpose == "implement" else "run"
    return {ReviewWork: "review", ReviewPlan: "plan_review", SettlePlan: "accept", Finish: "finish"}[
        type(step)
    ]


def after(*results, **options):
    cycle = Cycle("The request.", Run("The request.", "request"), **{"limit": 3, **options})
    for result in results:
        cycle, _ = advance_cycle(cycle, EVENTS[result])
    return cycle


@pytest.mark.parametrize("path", cases("cycle_paths"))
def test_every_path_asks_for_its_steps_and_gives_its_frames(path):
    cycle, frames = after(path["start"], limit=path["max_rounds"]), []
    for expected, result in (each.split(":") for each in path["steps"]):
        assert name_of(cycle.step) == expected
        cycle, emitted = advance_cycle(cycle, EVENTS[result])
        if isinstance(cycle.step, SettlePlan) and cycle.step.feedback:  # the cases show only acceptances
            cycle, emitted = advance_cycle(cycle, PlanSettled())
        frames += emitted
    assert isinstance(cycle.step, Finish)
    frames += closing_frames(cycle.step, cycle.limit)
    assert [frame_label(each.type, vars(each)) for each in frames] == path["frames"]


@pytest.mark.parametrize(
    "results", [("work", "prompt"), ("plan", "prompt", "ok"), ("plan", "all_clear", "ok")], ids=str
)
def test_every_injected_run_starts_with_the_preamble(results):
    assert after(*results).step.prompt.startswith(prompts.AUTOPILOT_INJECTION_PREAMBLE)
    assert prompts.AUTOPILOT_INJECTION_PREAMBLE.startswith("[Autopilot]")


def test_a_revision_stays_in_plan_mode_and_an_implementation_holds_the_request_and_the_plan():
    revision, implementation = after("plan", "prompt", "ok").step, after("plan", "ignore", "ok").step
    assert revision.plan_mode
    assert "Why." in revision.prompt
    assert not implementation.plan_mode
    assert "The request." in implementation.prompt
    assert PLAN.text in implementation.prompt


def test_where_a_person_approves_plans_the_reviewer_can_only_send_one_back():
    assert after("plan", "all_clear", person_approves_plans=True).step.outcome == "human"
    assert after("plan", "prompt", person_approves_plans=True).step == SettlePlan(PLAN, "Why.")


@pytest.mark.parametrize(
    ("decision", "evidence", "changed", "becomes"),
    [
        ("all_clear", Evidence((CheckResult("true", 0, ""),)), True, "all_clear"),
        ("all_clear", FAILING, False, "prompt"),
        ("all_clear", Evidence(tampered=("tests/a.py",)), False, "prompt"),
        ("ignore", FAILING, True, "prompt"),
        ("ignore", FAILING, False, "ignore"),
        ("human", FAILING, True, "human"),
    ],
)
def test_evidence_outranks_opinion(decision, evidence, changed, becomes):
    assert weigh(Verdict(decision), evidence, changed).decision == becomes
