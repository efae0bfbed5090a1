import pytest

from app.core.goal import Goal, advance_goal, spent_budget
from app.core.judgement import Judgement
from app.core.usage import UNKNOWN_USAGE, Usage
from tests.support.cases import cases


@pytest.mark.parametrize("case", cases("goal_advances"))
def test_every_advance(case):
    calls = []

    def judge(goal):
        calls.append(goal)
        if case.get("judge_raises"):
            raise RuntimeError("no such model")
        return case["judge_returns"]

    goal = Goal(status=case["status"], turn_budget=case["turn_budget"], turns_used=case["turns_used"])
    advance = advance_goal(goal, judge)
    assert (advance.status, advance.turns_remaining) == (case["next_status"], case["turns_remaining"])
    assert bool(calls) == case["judge_called"]
    assert bool(advance.paused_reason) == (advance.status == "paused")


@pytest.mark.parametrize(
    ("asked", "granted"), [(30, 30), (10**400, 3600), (-1, 0), ("soon", 0), (float("nan"), 0), (None, 0)]
)
def test_a_judge_may_ask_for_a_wait_of_up_to_an_hour(asked, granted):
    assert (
        Judgement.of({"ok": False, "impossible": False, "reason": "", "wait_seconds": asked}).wait_seconds
        == granted
    )


@pytest.mark.parametrize(
    ("budget", "usage", "says"),
    [
        ({"token_budget": 10}, Usage(6, 3), None),
        ({"token_budget": 10}, Usage(6, 4), "budget of 10 tokens is reached"),
        ({"cost_budget_usd": 1.0}, Usage(cost_usd=1.5), "budget of $1 is reached"),
        ({"time_budget_s": 5.0}, Usage(seconds=5), "budget of 5 seconds is reached"),
        ({"cost_budget_usd": 1.0}, Usage(1, 1) + UNKNOWN_USAGE, "cannot be measured"),
        ({"time_budget_s": 5.0}, UNKNOWN_USAGE, None),
    ],
)
def test_budgets(budget, usage, says):
    obstacle = spent_budget(Goal(**budget), usage)
    assert says in obstacle.text if says else obstacle is None
