"""What a split goal does next: a pure rule over its subgoals."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from app.core.causes import Reason
from app.core.failures import Invalid
from app.core.goal import CHECKS_JUDGE, Goal, spent_budget
from app.core.judgement import Judgement
from app.core.options import SessionOptions
from app.core.prompts import build_goal_prompt, paragraphs
from app.core.split_prompts import SPLIT_REQUEST, build_split_prompt
from app.core.subgoal_lists import SplitPlan, read_split_plan
from app.core.subgoals import STOPPED_SHORT, UNDER_WAY, Subgoal, SubgoalState
from app.core.text import clip, count
from app.core.usage import Usage

REASON_CHARS = 1000
MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class FamilyStep:
    """With nothing in it, the family waits for a subgoal's news."""

    start: tuple[Subgoal, ...] = ()
    land: Subgoal | None = None
    pause: Reason | None = None


def next_step(goal: Goal, measurable: Usage) -> FamilyStep:
    """For an active goal. A subgoal keeps its place among the `parallel` until it has landed.

    So the next one starts from its work, and there is room for it should it be sent back.
    """
    subgoals = goal.subgoals
    landed = {each.number for each in subgoals if each.has_landed}
    under_way = [each for each in subgoals if each.state in UNDER_WAY]
    spent = spent_budget(goal, goal.usage + measurable)
    room = 0 if spent else max(0, goal.parallel - len(under_way))
    due = [each for each in subgoals if each.state == "waiting" and landed.issuperset(each.after)]
    start = tuple(sorted(due, key=lambda each: not each.session_id)[:room])  # what is begun comes first
    if start or under_way:
        return FamilyStep(start, next((each for each in under_way if each.state == "ready"), None))
    return FamilyStep(pause=(spent or _held_up(subgoals)) if len(landed) < len(subgoals) else None)


def split_turn(goal: Goal) -> dict[str, Any]:
    """The fields of the turn in which the agent drafts the subgoals."""
    return {
        "prompt": build_split_prompt(goal.intent, goal.criteria, goal.judge == CHECKS_JUDGE),
        "request": paragraphs(build_goal_prompt(goal.intent, goal.criteria), SPLIT_REQUEST),
        "plan": True,
    }


def split_in(plan: str, goal: Goal | None) -> SplitPlan | None:
    """How a plan splits a goal that waits for that. Raises Invalid if it does so wrongly."""
    return read_split_plan(plan, goal.judge == CHECKS_JUDGE) if goal and goal.awaits_split else None


def is_split_by(goal: Goal, plan: str) -> bool:
    """Whether its subgoals are this plan's."""
    with suppress(Invalid):
        if goal.split and (drafted := read_split_plan(plan, need_checks=False)):
            return [it.intent for it in drafted.subgoals] == [it.intent for it in goal.subgoals]
    return False


def following(subgoal: Subgoal, child: Goal) -> Subgoal:
    """The subgoal's row, once its own goal has changed."""
    state: SubgoalState
    reason = None
    match child.status, child.paused_cause:
        case "active", _:
            state, reason = "working", subgoal.reason if subgoal.state == "working" else None
        case "satisfied", _:
            state = "ready"
        case "paused", "budget":  # the family's, so it goes on when that allows
            state = "waiting"
        case "paused", cause:
            state, reason = "asks" if cause == "question" else "paused", child.paused_reason
        case _:
            state, reason = "stopped", _why_stopped(child)
    reason = reason and clip(reason, REASON_CHARS)
    return replace(subgoal, state=state, goal_id=child.id, reason=reason, turns_taken=child.turns_taken)


def sent_back(child: Goal, why: str) -> Goal:
    """A met subgoal that cannot land is not met, and the turn that met it counts."""
    used = child.turns_used + 1
    return replace(
        child.unpaused("active" if used < child.turn_budget else "abandoned"),
        turns_used=used,
        uncounted_turn=False,
        last_verdict=Judgement(False, False, why),
        advances=child.advances + 1,
        idle_turns=0,
    )


def guards_of(options: SessionOptions, goal: Goal) -> tuple[str, ...]:
    """What must pass at the parent's end need only get no worse on the way."""
    return tuple(dict.fromkeys((*options.commands, *goal.checks)))


def _why_stopped(child: Goal) -> str:
    found = child.last_verdict.reason if child.last_verdict else ""
    if child.status == "impossible":
        return f"It is impossible. {found}"
    return f"Its turns are used up. {found}" if child.is_out_of_turns else "It was abandoned."


def _held_up(subgoals: Sequence[Subgoal]) -> Reason:
    stuck = sorted(
        (each for each in subgoals if each.state in STOPPED_SHORT), key=lambda each: each.state != "asks"
    )
    named = (
        f"Subgoal {each.number} ({each.title}) in the session {(each.session_id or '')[:8]} "
        f"{'asks' if each.state == 'asks' else 'stopped short'}: {each.reason}"
        for each in stuck[:MOST_NAMED]
    )
    more, waiting = len(stuck[MOST_NAMED:]), sum(each.state == "waiting" for each in subgoals)
    text = paragraphs(
        *named,
        f"And {more} more." if more else "",
        f"That holds up {count(waiting, 'other subgoal')}." if waiting else "",
    )
    return Reason("subgoal_asks" if stuck and stuck[0].state == "asks" else "subgoal_stopped", text)
