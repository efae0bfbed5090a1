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
from app.core.evidence import Evidence
from app.core.evidence_prompts import describe_obstacles
from app.core.failures import Fault, Stopped, Unavailable
from app.core.frames import CheckEnd, CheckStart
from app.core.goal import Goal, continuation_prompt, with_goal_checks
from app.core.options import SessionOptions
from app.core.outcomes import NOT_APPROVED
from app.core.subgoals import Subgoal
from app.core.tally import FileTotals
from app.core.text import clean, clip, redact, some_of
from app.core.usage import Usage
from app.core.waivers import Waiver
from app.live.lease import Lease
from app.store.records import Session, StoredAdvance, Turn, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.maintenance.notifications import notify_of_goal
from app.supervisor.record import updates
from app.supervisor.record.outbox import announce, relayed_transaction
from app.supervisor.record.secrets import secrets_of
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
        attempt = _Attempt(self._service, self._lease, tx.session, goal, child.session, met)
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
                pause_family(self._service, tx, goal, reason)

    def _decide(self, attempt: _Attempt, has_verdict: bool) -> Subgoal | None:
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

    def _write(self, attempt: _Attempt, subgoal: Subgoal) -> str:
        workspace, turn = self._workspace, self._service.store.get(Turn, subgoal.turn_id or "")
        left_behind = attempt.work.left_behind()
        if unwritten := workspace.write(attempt.work.edits(), turn.number):
            raise Fault(f"subgoal {subgoal.number} could not be written to {some_of(unwritten)}.")
        published, trouble = self._publish(turn, attempt.child)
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
                pause_family(self._service, tx, goal, Reason("not_published", trouble))
        with suppress(Fault):  # `prune` frees the packages of what is left
            attempt.folder.free_packages(lambda: True) if left_behind else attempt.work.free()
        return f"subgoal {subgoal.number} landed"

    def _publish(self, turn: Turn, child: Session) -> tuple[Published | None, str]:
        """In a clone, the turn's commit; and why it was not handed back, if it was not."""
        task = Task(redact(turn.prompt, secrets_of(child.options)), turn.summary or "")
        message = message_for(self._workspace, turn.number, task)
        if not child.options.autopilot:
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


class _Attempt:
    """What one try to merge and check a subgoal's work finds."""

    def __init__(
        self, service: Service, lease: Lease, parent: Session, goal: Goal, child: Session, met: Goal
    ) -> None:
        self._lease, self._secrets = lease, secrets_of(child.options)
        self._to_keep = goal.landed_checks
        self._options = with_goal_checks(_with_parents_terms(child.options, parent.options, goal), met)
        self.child, self.met = child, met
        self.folder = service.workspace(child.id, self._options)
        self.work = self.folder.subgoal_work(lease.stop, self._safe)
        self.evidence = Evidence()
        self.problem = self.summary = ""  # for the agent, and in short for the user

    def check(self, parent: Workspace) -> bool:
        """False if the user has meanwhile changed a file that is to be written."""
        stop = self._lease.stop
        parent.prepare(stop)
        parent.look(stop)
        self.folder.prepare(stop)
        has_merged = self.work.merge()
        if conflicts := self.work.conflicts():
            self.problem = split_prompts.describe_conflicts(conflicts)
            self.summary = f"Sent back with a conflict in {some_of(conflicts, most=3)}"
            return True
        self.evidence = self._with_kept_checks(self._examine(has_merged))
        if self.evidence.blocks_approval:
            self.problem = split_prompts.describe_failed_merge(describe_obstacles(self.evidence))
            self.summary = f"Sent back, as the merged result fails: {self.evidence.obstacles[0].text}"
            return True
        parent.look(stop)
        return not self.work.is_overtaken()

    def _examine(self, has_merged: bool) -> Evidence:
        """Results that still stand serve. The subgoal's waivers hold for the merge too."""
        checks, last = self.folder.checks(1, self._lease.stop, self._safe), Evidence(self.child.memory.checks)
        same_checks = tuple(each.command for each in last.checks) == self._options.commands
        if not has_merged and same_checks and not last.blocks_approval and checks.is_current():
            return last
        evidence = checks.examine(self._announce, lambda it: self._lease.emit(CheckEnd.of(it, "landing")))
        waived = (each for each in self.met.doubts if each.kind == "waived")
        waivers = [Waiver(path, it.text.removeprefix(f"{path}: ")) for it in waived for path in it.paths]
        if waivers and evidence.blocks_approval:
            return checks.waive(waivers, lambda it: self._lease.emit(CheckEnd.of(it, "landing"))) or evidence
        return evidence

    def _with_kept_checks(self, evidence: Evidence) -> Evidence:
        """The landed subgoals' own checks, of which only a failure is worth recording."""
        for command in self._to_keep:
            if evidence.blocks_approval:
                break
            if command not in self._options.checks:
                result = self.folder.run_check(command, self._lease.stop, self._safe)
                if not result.passed:
                    self._lease.emit(CheckEnd.of(result, "landing"))
                    evidence = replace(evidence, checks=(*evidence.checks, result))
        return evidence

    def _announce(self, command: str) -> None:
        self._lease.emit(CheckStart(command, "landing"))

    def _safe(self, text: str) -> str:
        return redact(clean(text), self._secrets)


def pause_family(service: Service, tx: SessionTransaction, goal: Goal, reason: Reason) -> None:
    goal = updates.pause_goal(tx, goal, reason)
    updates.set_attention(tx, reason)
    notify_of_goal(service, tx, goal)


def _may_land(tx: SessionTransaction, goal: Goal) -> bool:
    """A turn that the user has queued has the lower number, so it goes first."""
    return goal.status == "active" and not tx.session.turn_id


def _with_parents_terms(child: SessionOptions, parent: SessionOptions, goal: Goal) -> SessionOptions:
    """The user may have added to them since the subgoal started."""
    guards = (*child.guards, *parent.named_commands, *goal.checks)
    return replace(child, guards=tuple(dict.fromkeys(guards)), waive=(*child.waive, *parent.waive))


def _send_back(tx: SessionTransaction, attempt: _Attempt) -> None:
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


def _begin_turn(tx: SessionTransaction, goal: Goal, subgoal: Subgoal, attempt: _Attempt) -> Turn:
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
