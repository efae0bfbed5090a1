"""The step that asks the reviewer about the work or the plan."""

from dataclasses import replace

from app.core import digest, prompts
from app.core.cycle import Halted, ReviewPlan, ReviewWork
from app.core.evidence import Changes
from app.core.frames import ReviewStart
from app.core.goal import PAUSED
from app.core.text import clip
from app.core.turn.events import ReviewerAnswered
from app.core.verdicts import parse_review
from app.supervisor.step_context import REPLY_CHARS
from app.supervisor.turn.running import RunningTurn


def review(turn: RunningTurn, step: ReviewWork | ReviewPlan) -> ReviewerAnswered | Halted:
    if (goal := turn.goal()) and goal.status == "paused":
        return Halted("cancelled", PAUSED)
    state, cycle, so_far = turn.state, turn.state.cycle, turn.state.review
    turn.lease.emit(ReviewStart(cycle.round, cycle.limit, "plan" if isinstance(step, ReviewPlan) else "work"))
    room, work = digest.review_room(so_far.history), state.work
    question = prompts.paragraphs(
        "" if so_far.history else digest.opening(cycle.request, work.baseline),
        digest.plan_digest(so_far.unseen_runs, step.plan.text, room)
        if isinstance(step, ReviewPlan)
        else digest.work_digest(so_far.unseen_runs, work.changes, work.evidence, room, _unapproved(turn)),
    )
    asked = turn.consult(
        state.options.reviewer,
        prompts.REVIEWER_INSTRUCTIONS,
        so_far.history,
        so_far.conversation,
        (question, prompts.REVIEW_RETRY),
        parse_review,
    )
    verdict = asked.reading and replace(asked.reading, body=clip(asked.reading.body, REPLY_CHARS))
    return ReviewerAnswered(verdict, asked.history, asked.conversation)


def _unapproved(turn: RunningTurn) -> Changes:
    """The changes of earlier turns that no review has approved."""
    first, last = turn.state.review.unapproved_since, turn.state.number - 1
    return turn.safe_changes(turn.workspace.changes(first, last)) if first else Changes()
