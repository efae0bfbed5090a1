"""The step that asks the reviewer about the work or the plan."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from app.core import digest, prompts
from app.core.commits.message import ask_reviewer
from app.core.cycle import Halted, ReviewPlan, ReviewWork
from app.core.failures import ContextTooLong, Invalid, NoRoom, Outage
from app.core.family import split_in
from app.core.frames import ReviewStart
from app.core.goal import PAUSED
from app.core.review import parts
from app.core.review.changes import FileChange, Versions, over_the_limit
from app.core.review.coverage import Coverage
from app.core.review.parts import Part, ReviewedPart
from app.core.text import size_of
from app.core.turn.events import ContextLearned, PartReviewed, ReviewerAnswered
from app.core.verdicts import Verdict, parse_review
from app.supervisor.consulting import Brief, Consultant, Consultation
from app.supervisor.turn.running import RunningTurn

BRIEF = Brief(prompts.REVIEWER_INSTRUCTIONS, prompts.REVIEW_RETRY, parse_review)


def review(turn: RunningTurn, step: ReviewWork | ReviewPlan) -> ReviewerAnswered | Halted:
    if (goal := turn.goal()) and goal.status == "paused":
        return Halted("cancelled", PAUSED)
    cycle = turn.state.cycle
    turn.lease.emit(ReviewStart(cycle.round, cycle.limit, "plan" if isinstance(step, ReviewPlan) else "work"))
    try:
        split_in(step.plan.text if isinstance(step, ReviewPlan) else "", goal)
    except Invalid as flaw:  # no model is needed to send it back
        so_far = turn.state.review
        return ReviewerAnswered(
            Verdict("prompt", str(flaw)), so_far.history, so_far.conversation, so_far.coverage
        )
    reviewing = Review(turn)
    return reviewing.reviewer.within_context(
        lambda: reviewing.of_plan(step.plan.text) if isinstance(step, ReviewPlan) else reviewing.of_work(),
        lambda tokens: turn.apply(ContextLearned(tokens)),
    )


class Unreadable(Exception):
    def __init__(self, asked: Consultation[Verdict]) -> None:
        self.asked = asked


class Review:
    """It goes on in the conversation of the earlier rounds while that fits, and else starts afresh."""

    def __init__(self, turn: RunningTurn) -> None:
        self._turn, state = turn, turn.state
        self._first_turn = state.review.unapproved_since or state.number
        self.reviewer = Consultant(
            turn, state.options.reviewer, BRIEF, self._first_turn, state.review.context_tokens
        )
        self._background = digest.Background(
            request=state.cycle.request,
            rules=turn.project_rules(),
            baseline=state.work.baseline,
            findings=state.review.findings,
            runs=state.review.unseen_runs,
            warnings=turn.workspace.changes(self._first_turn, state.number).warnings,
            evidence=state.work.evidence,
            with_earlier_turns=self._first_turn < state.number,
            commit_request=ask_reviewer(turn.workspace.commit_log()) if state.options.commits else "",
        )

    def of_plan(self, plan: str) -> ReviewerAnswered:
        so_far = self._turn.state.review
        history, conversation, coverage = so_far.history, so_far.conversation, so_far.coverage
        try:
            question = digest.plan_question(self._background, plan, self.reviewer.room(history), not history)
        except NoRoom:
            history, conversation, coverage = (), None, coverage.afresh()
            question = digest.plan_question(self._background, plan, self.reviewer.room(), fresh=True)
        asked = self.reviewer.ask(question, history, conversation)
        return ReviewerAnswered(asked.reading, asked.history, asked.conversation, coverage)

    def of_work(self) -> ReviewerAnswered | Halted:
        so_far = self._turn.state.review
        if so_far.history and not so_far.parts:
            files = self._changes(so_far.coverage.seen)
            if answered := self._as_a_whole(files, so_far.coverage, so_far.history, so_far.conversation):
                return answered
        coverage = so_far.coverage.afresh()
        files = self._changes(coverage.seen)
        if reason := over_the_limit(files, self._turn.service.settings.max_review_bytes):
            return Halted("human", reason)
        return (not so_far.parts and self._as_a_whole(files, coverage)) or self._in_parts(files, coverage)

    def _changes(self, seen: Versions) -> list[FileChange]:
        return self._turn.file_changes(self._first_turn, seen)

    def _as_a_whole(
        self,
        files: Sequence[FileChange],
        coverage: Coverage,
        history: tuple[digest.Message, ...] = (),
        conversation: str | None = None,
    ) -> ReviewerAnswered | None:
        """None if it does not fit."""
        try:
            form = digest.work_form(self._background, files, self.reviewer.room(history), not history)
        except NoRoom:
            return None
        limit = self._turn.service.settings.max_review_bytes
        if sum(size_of(file.text) for file in files) > form.room or over_the_limit(files, limit):
            return None
        part = parts.whole(files)
        asked = self.reviewer.ask(form.around(part.text), history, conversation)
        if asked.reading is None:
            return ReviewerAnswered(None, asked.history, asked.conversation, coverage)
        reviewed = [ReviewedPart(part.spans, asked.reading)]
        verdict = parts.combined_verdict(files, reviewed)
        return ReviewerAnswered(verdict, asked.history, asked.conversation, coverage.after(files, reviewed))

    def _in_parts(self, files: Sequence[FileChange], coverage: Coverage) -> ReviewerAnswered:
        form = digest.work_form(self._background, files, self.reviewer.room(), fresh=True, in_parts=True)
        waiting = parts.parts_to_review(files, self._turn.state.review.parts, form.room)
        try:
            self._ask_side_by_side(form, waiting, len(self._turn.state.review.parts) + len(waiting))
        except Unreadable as unreadable:
            return ReviewerAnswered(None, unreadable.asked.history, None, coverage)
        reviewed = self._turn.state.review.parts
        covered = coverage.after(files, reviewed).afresh()  # no one conversation holds it all
        return ReviewerAnswered(parts.combined_verdict(files, reviewed), (), None, covered)

    def _ask_side_by_side(self, form: digest.WorkForm, waiting: Sequence[Part], total: int) -> None:
        """After a failure no other part starts, and those under way are still saved."""
        with ThreadPoolExecutor(self.reviewer.at_once, "review") as pool:
            asked = [pool.submit(self._review_part, form, part, total) for part in waiting]
            wait(asked, return_when=FIRST_EXCEPTION)
            pool.shutdown(cancel_futures=True)
        if failures := [error for each in asked if not each.cancelled() and (error := each.exception())]:
            # Those that waiting or smaller parts cannot mend come first.
            raise min(failures, key=lambda error: isinstance(error, Outage | ContextTooLong))

    def _review_part(self, form: digest.WorkForm, part: Part, total: int) -> None:
        asked = self.reviewer.ask(form.around(part.text))
        if asked.reading is None:
            raise Unreadable(asked)
        self._turn.apply(PartReviewed(ReviewedPart(part.spans, asked.reading), total))
