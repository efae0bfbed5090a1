"""What the service says to the agents of a split goal."""

from collections.abc import Sequence

from app.core.prompts import build_goal_prompt, bullets, fence, paragraphs
from app.core.subgoals import MOST_SUBGOALS, Subgoal
from app.core.text import clip

WHOLE_GOAL_CHARS = 4000

SPLIT_REQUEST = (
    "This goal is to be split into subgoals, which separate agents carry out side by side. "
    "A goal too small to split gets an ordinary plan."
)

_HOW_TO_SPLIT = f"""\
Don't carry this goal out. Read the project, and submit a plan that splits it into subgoals.
Each goes to an agent of its own, in its own copy of the project, who sees only that subgoal.
Their work is merged and checked one by one. So make each complete in itself, with its tests, and let
those that run side by side change different code. Write at most {MOST_SUBGOALS}, in exactly this form:

## Subgoals

1. What to do, with all that a newcomer needs to know.
   - A criterion that says when it is done.
   - check: a shell command that passes only once it is done
2. What to do next.
   - Its criterion.
   - after: 1

## Done when

- A criterion for the whole goal.

`after` names the subgoals whose work it needs."""
_CHECKS_OPTIONAL = "`check` may be left out."
_CHECKS_NEEDED = "Every subgoal needs a `check`, since nothing else will judge it."
_TOO_SMALL = "If the goal is too small to split, submit an ordinary plan, with no such headings."

NOT_LANDED = "Your work was found complete, but it could not land in the project."
NOW_MERGED = "Your folder now holds your work on top of all that others have landed."


def build_split_prompt(intent: str, criteria: Sequence[str], need_checks: bool) -> str:
    checks = _CHECKS_NEEDED if need_checks else _CHECKS_OPTIONAL
    return paragraphs(build_goal_prompt(intent, criteria), f"---\n{_HOW_TO_SPLIT} {checks}", _TOO_SMALL)


def build_subgoal_prompt(subgoal: Subgoal, whole: str) -> str:
    return paragraphs(
        build_goal_prompt(subgoal.intent, subgoal.criteria),
        "---\nThat is one part of a larger goal. Other agents do the other parts, so do only this one. "
        f"For background, the larger goal is:\n{fence(clip(whole, WHOLE_GOAL_CHARS))}",
    )


def describe_conflicts(conflicts: Sequence[str]) -> str:
    return paragraphs(
        NOT_LANDED,
        f"{NOW_MERGED} These are in conflict:\n{fence(clip(bullets(conflicts), WHOLE_GOAL_CHARS))}",
        "Resolve each so that both your change and theirs hold, and leave no conflict markers.",
    )


def describe_failed_merge(obstacles: str) -> str:
    return paragraphs(NOT_LANDED, f"{NOW_MERGED} Together they fail. Keep their work working.", obstacles)


def describe_landed(subgoals: Sequence[Subgoal]) -> str:
    """In place of an agent's last words, for the judge of the whole."""
    rows = (f"{each.title} ({each.state.replace('_', ' ')})" for each in subgoals)
    return f"Other agents did this work, as these subgoals:\n{bullets(list(rows))}"
