"""One subgoal's landing: merge in its own clone, check there, and only then write to the parent's workspace.

The parent's row names a landing until it has ended, so a kill at any point leads to a repeat.
Once its turn is stored, the landing is decided, and a repeat only finishes the writing.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

from app.core import family as rules
from app.core import split_prompts
from app.core.causes import Reason
from app.core.commits.message import Task
from app.core.cycle import Finish, closing_frames
from app.core.doubts import Doubt, doubt_about, lasting, ranked
from app.core.failures import Fault, Stopped, Unavailable
from app.core.goal import Goal, continuation_prompt
from app.core.outcomes import NOT_APPROVED
from app.core.subgoals import Subgoal
from app.core.tally import FileTotals
from app.core.text import clip, some_of
from app.core.usage import Usage
from app.live.lease import Lease
from app.store.records import Session, StoredAdvance, Turn, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.goal.merge_attempt import MergeAttempt
from app.supervisor.maintenance.notifications import pause_for_user
from app.supervisor.record import updates
from app.supervisor.record.outbox import announce, relayed_transaction
from app.supervisor.record.subgoals import save_subgoals
from app.supervisor.record.tallying import count_turn, count_usage, file_totals
from app.supervisor.record.wording import message_for
from app.supervisor.service import Service
from app.workspace.interface import Published, PublishStopped, Workspace

LOOK_S = 0.3


class Landing:
    def __init__(self, service: Service, lease: Lease, workspace: Workspace, goal_id: str) -> None:
        self._service, self._lease, self._workspace, self._goal_id = service, lease, workspace, goal_id
        self._started = time.monotonic()

    def carry_out(self) -> str:
        with self._transaction("begin_landing") as (tx, goal, subgoal):
            if subgoal is None:
                return "nothing to land"
            subgoal = replace(subgoal, landing_by=self._lease.token)
            tx.update(goal, subgoals=tuple(subgoal if it.state == "landing" else it for it in goal.subgoals))
            child = tx.child(subgoal.session_id or "")
            met, may_go_on = child.get(Goal, subgoal.goal_id or ""), _may_land(tx, goal)
        attempt = MergeAttempt(self._service, self._lease, tx.session, goal, child.session, met)
        if not subgoal.turn_id:
            attempt.work.put_work_back()
            try:
                with self._stopped_with_goal():
                    has_verdict = may_go_on and attempt.check(self._workspace)
            except Stopped:
                has_verdict = False
            if not (subgoal := self._decide(attempt, has_verdict)):
                return "sent back" if attempt.problem else "put off"
        return self._write(attempt, subgoal)

    def fail(self, reason: Reason) -> None:
        """Pause the family. The subgoal stays met, and lands after a resume."""
        with self._transaction("fail_landing") as (tx, goal, subgoal):
            if subgoal and subgoal.turn_id:
                ending = {"outcome": "error", "reason": reason.text, "cause": reason.cause}
                turn = tx.update_turn(subgoal.turn_id, status="finished", finished_at=time.time(), **ending)
                _announce_end(tx, turn)
            if subgoal:
                goal = self._end(tx, goal, replace(subgoal, state="ready", turn_id=None))
            if goal.status == "active":
                pause_for_user(self._service, tx, goal, reason)

    def _decide(self, attempt: MergeAttempt, has_verdict: bool) -> Subgoal | None:
        """Returns the subgoal's row if it is to be written."""
        with self._transaction("decide_landing") as (tx, goal, subgoal):
            if not (subgoal and subgoal.landing_by == self._lease.token):
                return None
            if not (has_verdict and _may_land(tx, goal)):
                self._end(tx, goal, replace(subgoal, state="ready"))
            elif attempt.problem:
                reason = clip(attempt.summary, rules.REASON_CHARS)
                self._end(tx, goal, replace(subgoal, state="working", reason=reason))
                _send_back(tx.child(attempt.child.id), attempt)
            else:
                subgoal = replace(subgoal, turn_id=_begin_turn(tx, goal, subgoal, attempt).id)
                save_subgoals(tx, goal, [subgoal])
                return subgoal
        return None

    def _write(self, attempt: MergeAttempt, subgoal: Subgoal) -> str:
        workspace, turn = self._workspace, self._service.store.get(Turn, subgoal.turn_id or "")
        left_behind = attempt.work.left_behind()
        if unwritten := workspace.write(attempt.work.edits(), turn.number):
            raise Fault(f"subgoal {subgoal.number} could not be written to {some_of(unwritten)}.")
        published, trouble = self._publish(turn, attempt)
        changes, files = workspace.changes(turn.number, turn.number), file_totals(workspace)
        kept = f"Subgoal {subgoal.number} left these in {attempt.folder.path}, as ignored or not its agent's"
        doubts = [doubt_about("ignored_files", kept, left_behind)] if left_behind else []
        with self._transaction("record_landing") as (tx, goal, row):
            if not (row and row.landing_by == self._lease.token):
                return "nothing to land"
            turn = tx.update(
                turn,
                status="finished",
                outcome="error" if trouble else "done" if attempt.child.options.autopilot else "unreviewed",
                reason=trouble or None,
                cause="not_published" if trouble else None,
                finished_at=time.time(),
                files_changed=changes.file_count,
                files=changes.files,
                doubts=ranked((*turn.doubts, *doubts)),
                branch=published and published.branch,
                commit=published and published.commit,
            )
            goal = self._end(tx, goal, replace(row, state="landed", files_changed=turn.files_changed))
            goal = _record_landed(tx, goal, turn, files, attempt.child)
            if trouble and goal.status == "active":
                pause_for_user(self._service, tx, goal, Reason("not_published", trouble))
        with suppress(Fault):  # `prune` frees the packages of what is left
            attempt.folder.free_packages(lambda: True) if left_behind else attempt.work.free()
        return f"subgoal {subgoal.number} landed"

    def _publish(self, turn: Turn, attempt: MergeAttempt) -> tuple[Published | None, str]:
        """In a clone, the turn's commit; and why it was not handed back, if it was not."""
        task = Task(attempt.safe(turn.prompt), turn.summary or "")
        message = message_for(self._workspace, turn.number, task)
        if not attempt.child.options.autopilot:
            message = message.not_approved(NOT_APPROVED["unreviewed"])
        try:
            with self._stopped_with_goal():
                return self._workspace.finish_turn(turn.number, message.text, self._lease.stop), ""
        except PublishStopped as stopped:
            if self._lease.handing_over:
                raise
            return stopped.kept, stopped.kept.note
        except Fault as fault:
            return None, f"The subgoal has landed, but was not handed back: {fault}"

    def _end(self, tx: SessionTransaction, goal: Goal, subgoal: Subgoal) -> Goal:
        usage = Usage(seconds=time.monotonic() - self._started)
        tx.set(landing=None)
        count_usage(tx, usage)
        return save_subgoals(tx, tx.update(goal, usage=goal.usage + usage), [subgoal])

    @contextmanager
    def _transaction(self, purpose: str) -> Iterator[tuple[SessionTransaction, Goal, Subgoal | None]]:
        self._lease.flush()
        with relayed_transaction(self._service, self._lease.session_id, purpose, self._lease) as tx:
            goal = tx.get(Goal, self._goal_id)
            yield tx, goal, next((each for each in goal.subgoals if each.state == "landing"), None)

    @contextmanager
    def _stopped_with_goal(self) -> Iterator[None]:
        """The cancel flag names turns, and a landing is no turn until it has been checked."""
        done = Event()

        def watch() -> None:
            while not done.wait(LOOK_S):
                with suppress(Unavailable):
                    session = self._service.store.get(Session, self._lease.session_id)
                    if not (session.goal_active and session.goal_id == self._goal_id):
                        self._lease.stop.set()

        Thread(target=watch, name="landing", daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _may_land(tx: SessionTransaction, goal: Goal) -> bool:
    """A turn that the user has queued has the lower number, so it goes first."""
    return goal.status == "active" and not tx.session.turn_id


def _send_back(tx: SessionTransaction, attempt: MergeAttempt) -> None:
    """From here on it is held to the checks that the merge failed, and reviewed as a whole."""
    before = tx.get(Goal, attempt.met.id)
    failed = [each for each in attempt.evidence.checks if each.blockers]
    goal, options = rules.sent_back(before, attempt.problem), tx.session.options
    goal = replace(
        goal, checks=tuple(dict.fromkeys((*goal.checks, *(it.command for it in failed if not it.guard))))
    )
    guards = tuple(dict.fromkeys((*options.guards, *(it.command for it in failed if it.guard))))
    memory = replace(tx.session.memory, baseline_turn=1, unapproved_since=1, checks=(), just_checked=False)
    tx.set(options=replace(options, guards=guards), memory=memory)
    updates.update_goal(tx, before, goal)
    turn_id = None
    if goal.status == "active":
        turn_id = updates.queue_turn(tx, "continuation", continuation_prompt(goal), goal_id=goal.id).id
    told = (goal.status, goal.last_verdict, None, goal.turns_used, attempt.evidence.checks)
    tx.add(StoredAdvance(goal.id, goal.advances, *told, Usage(), turn_id))


def _begin_turn(tx: SessionTransaction, goal: Goal, subgoal: Subgoal, attempt: MergeAttempt) -> Turn:
    turn = Turn(
        new_id(),
        tx.session.id,
        tx.session.last_turn + 1,
        "landing",
        subgoal.intent,
        goal_id=goal.id,
        status="running",
        started_at=time.time(),
        checks=attempt.evidence.checks,
        doubts=ranked((*attempt.met.doubts, *_beyond_files(attempt.evidence.doubts))),
        summary=attempt.child.memory.last_words or None,
    )
    tx.add(turn)
    tx.set(last_turn=turn.number)
    updates.announce_queued(tx, turn)
    updates.announce_started(tx, turn)
    return turn


def _beyond_files(doubts: tuple[Doubt, ...]) -> Iterator[Doubt]:
    """What the subgoal's own doubts cannot tell already."""
    return (each for each in doubts if each.kind in ("flaky", "still_failing"))


def _record_landed(
    tx: SessionTransaction, goal: Goal, turn: Turn, files: FileTotals | None, child: Session
) -> Goal:
    unseen = any(each.kind == "unreviewed" for each in turn.doubts)
    goal = tx.update(
        goal,
        doubts=ranked((*goal.lasting_doubts, *turn.doubts)),
        lasting_doubts=ranked((*goal.lasting_doubts, *lasting(turn.doubts, approved=True))),
        coverage=goal.coverage.after_turn(turn.number, 0, unseen),
    )
    last_words = split_prompts.describe_landed(goal.subgoals)
    tx.set(memory=replace(tx.session.memory, checks=(), just_checked=False, last_words=last_words))
    count_turn(tx, turn, goal, files, child.tally.performers if child.tally else ())
    _announce_end(tx, turn)
    return goal


def _announce_end(tx: SessionTransaction, turn: Turn) -> None:
    reason = Reason(turn.cause, turn.reason) if turn.cause and turn.reason else None
    for frame in closing_frames(Finish(turn.outcome or "error", reason), limit=0):
        announce(tx, frame, turn.id)
    updates.announce_finished(tx, turn)
