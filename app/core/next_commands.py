"""What the user would type next, from a session, its latest turn and its goal as the API shows them."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

type Json = Mapping[str, Any]

BUDGETS = {
    "token_budget": ("token_budget", "tokens", "--tokens", ""),
    "cost_budget": ("cost_budget_usd", "cost_usd", "--cost", ""),
    "time_budget": ("time_budget_s", "seconds", "--time", "s"),
}
MOST_SUBGOALS = 3
UNMEASURED = {"tokens_unmeasured": "token_budget", "cost_unmeasured": "cost_budget"}


def standing(turn: Json, session: Json) -> str:
    """A turn's outcome as it stands now: a person may no longer be needed."""
    if (turn["outcome"], session["status"]) != ("human", "idle"):
        return str(turn["outcome"])
    return "dismissed" if session["last_outcome"] == "dismissed" else "attended"


def next_commands(
    session: Json,
    turn: Json | None,
    goal: Json | None,
    changed: bool,
    take: Sequence[str],
    can_send: bool = False,
) -> list[str]:
    """`take` brings a clone's work into the user's folder, and is offered only for sound work.

    So is `pr`, if the work `can_send`: the folder has a remote.
    """
    name = session["id"][:8]
    diff = [f"autopilot diff {name}"] if changed else []
    send = [f"autopilot pr {name}"] if changed and can_send else []
    if plan := session["pending_plan"]:
        which = f"-s {name} --generation {plan['generation']}"
        return [f"autopilot plan accept {which}", f'autopilot plan reject {which} "FEEDBACK"']
    if session["turn_id"] or (goal and goal["status"] == "active"):
        return [f"autopilot watch {name}"]
    if goal and goal["status"] == "paused":
        if goal["cause"] in ("subgoal_asks", "subgoal_stopped"):
            return _for_stuck_subgoals(name, goal["subgoals"])
        anew = f"autopilot goal abandon {name} && autopilot goal retry {name} --judge NAME"
        return [_resumption(name, goal), *([anew] if goal["cause"] == "judge_failed" else [])]
    if goal and goal["status"] in ("abandoned", "impossible"):
        return [*diff, f"autopilot goal retry {name}"]
    outcome = standing(turn, session) if turn else None
    if outcome == "human":
        answer = f'autopilot reply -s {name} "ANSWER"'
        return [answer, f"{answer} --no-plan"] if session["drafting"] else [answer]
    reply = f'autopilot reply -s {name} "MESSAGE"'
    if outcome == "error" and turn and turn["cause"] == "not_published":
        return [*diff, reply]
    if goal and goal.get("parent_goal_id"):
        return [*diff, f"autopilot watch {session['parent_id'][:8]}"]
    if goal or outcome == "done":
        return [*diff, *take, *send] or [reply]
    if outcome == "error" and turn and turn["cause"] == "setup_failed":
        return ['autopilot check --isolated --setup "COMMAND" true', reply, f"autopilot rm {name}"]
    if outcome == "error" and turn and turn["cause"] == "unknown_choice":
        return [f'autopilot run -s {name} --model NAME "MESSAGE"']
    if outcome == "error":
        return ["autopilot doctor", reply]
    is_sound = outcome == "unreviewed" and session["last_outcome"] != "failing"
    return [*diff, *([*take, *(f"{each} --draft" for each in send)] if is_sound else []), reply]


def _for_stuck_subgoals(name: str, subgoals: Sequence[Json]) -> list[str]:
    ways = {"asks": 'reply -s {} "ANSWER"', "stopped": "goal retry {}", "paused": "show {}"}
    stuck = [(state, it["session_id"][:8]) for state in ways for it in subgoals if it["state"] == state]
    commands = [f"autopilot {ways[state].format(child)}" for state, child in stuck[:MOST_SUBGOALS]]
    can_resume = any(state == "paused" for state, _ in stuck) or not stuck
    return [*commands, f"autopilot goal resume {name}"] if can_resume else commands


def _resumption(name: str, goal: Json) -> str:
    if (cause := UNMEASURED.get(goal["cause"], goal["cause"])) in BUDGETS:
        budget, measure, flag, unit = BUDGETS[cause]
        if goal[budget]:
            spent = None if goal["cause"] in UNMEASURED else goal["usage"][measure]
            raised = "none" if spent is None else f"{_about(2 * max(spent, goal[budget]))}{unit}"
            return f"autopilot goal resume {name} {flag} {raised}"
    if goal["cause"] == "needs_waiver":
        return f"autopilot goal resume {name} --waive PATH"
    if goal["paused_cause"] == "question":
        return f'autopilot reply -s {name} "ANSWER"'
    return f"autopilot goal resume {name}"


def _about(amount: float) -> str:
    return f"{Decimal(f'{amount:.2g}'):f}"
