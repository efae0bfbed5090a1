"""One step of a split goal: start the subgoals that may start, then land one, pause, or wait for news.

A subgoal's news changes its parent's row in the same transaction, and so sends this task again.
"""

import time
from dataclasses import replace

import structlog

from app.core import family as rules
from app.core.causes import Reason
from app.core.failures import Fault, Outage, SetupFailed, Stopped, Unavailable
from app.core.found_commands import why_dropped, without
from app.core.goal import Goal
from app.core.options import Project, SessionOptions
from app.core.split_prompts import build_subgoal_prompt
from app.core.subgoals import Subgoal
from app.core.tasks import family_task
from app.core.usage import Usage
from app.disk import outage_while_full
from app.live.lease import MAX_ATTEMPTS, Lease, LeaseLost
from app.project.discovery import find_setup
from app.store.records import Session, new_id
from app.store.transaction import SessionTransaction
from app.supervisor.goal.landing import Landing
from app.supervisor.leasing import GAVE_UP, NOTHING_TO_DO, leased
from app.supervisor.maintenance.notifications import pause_for_user
from app.supervisor.record import updates
from app.supervisor.record.outbox import relay, relayed_transaction
from app.supervisor.record.subgoals import save_subgoals
from app.supervisor.record.tallying import count_usage
from app.supervisor.service import Service
from app.supervisor.step_context import StepContext

LOOK_AGAIN_S = 600  # news sends the task at once, so this only keeps it scheduled
FULL_DISK_S = 5

log = structlog.get_logger()


def advance_family(service: Service, session_id: str, goal_id: str) -> str:
    def work(lease: Lease) -> str:
        session = lease.persist(lambda: service.store.get(Session, session_id))
        if session.next_task != lease.task:
            lease.persist(lambda: relay(service, session, "catch_up", lease.token))
            lease.release()
            return NOTHING_TO_DO
        step = FamilyAdvance(service, lease, session, goal_id)
        told, wait_s = lease.persist(step.carry_out)
        lease.release(wait_s and time.time() + wait_s)
        return told

    with structlog.contextvars.bound_contextvars(goal_id=goal_id):
        return leased(service, session_id, family_task(goal_id), work)


class FamilyAdvance(StepContext):
    def __init__(self, service: Service, lease: Lease, session: Session, goal_id: str) -> None:
        super().__init__(service, lease, session.options)
        self._session, self._goal_id = session, goal_id
        self._measurable = service.roster.measurable(session.options.agent)
        self._usage = Usage()

    def spend(self, usage: Usage) -> None:
        self._usage += usage

    def carry_out(self) -> tuple[str, float]:
        """Returns a result for Flower, and how long to wait for news."""
        try:
            with outage_while_full(self.service.settings.home):
                return self._advance()
        except Outage:
            return "waits", FULL_DISK_S
        except Stopped:
            return "stopped", 0
        except Unavailable, LeaseLost:
            raise
        except Exception as error:
            if not isinstance(error, Fault):
                log.exception("family_failed")
            cause = error.cause if isinstance(error, Fault) else "step_failed"
            return self._give_up(Reason(cause, self.safe(f"The split goal cannot go on: {error}")))

    def _advance(self) -> tuple[str, float]:
        landing = Landing(self.service, self.lease, self.workspace, self._goal_id)
        if self.lease.crashes >= MAX_ATTEMPTS + bool(self._session.landing):
            return self._give_up(GAVE_UP)
        if self._session.landing:  # it was cut off
            return landing.carry_out(), 0
        goal = self.service.store.get(Goal, self._goal_id)
        setup = None
        if rules.next_step(goal, self._measurable).start:
            if not self._prepare():
                return "read the project", 0
            setup = find_setup(self.workspace.path) or ""
        with relayed_transaction(self.service, self._session.id, "advance_family", self.lease) as tx:
            if tx.session.next_task != self.lease.task or tx.session.landing:
                return NOTHING_TO_DO, 0
            step = self._apply(tx, setup)
        if step.land:
            return landing.carry_out(), 0
        if step.start and setup is None:  # news came in between
            return NOTHING_TO_DO, 0
        told = f"goal paused ({step.pause.cause})" if step.pause else f"started {len(step.start)}"
        return told, LOOK_AGAIN_S

    def _prepare(self) -> bool:
        """Take the snapshot that subgoals start from. False if the session's options had to change first."""
        options = self._session.options
        try:
            if options.project.unread is not None:
                self.workspace.fetch(self.lease.stop)
                changed = self.workspace.with_project(options)
            else:
                self.prepare_workspace()
                self.workspace.look(self.lease.stop)
                return True
        except SetupFailed as failure:
            if not (setup := options.found_setup):
                raise
            changed = without(options, setup, why_dropped("setup", setup, self.safe(str(failure))))
        with relayed_transaction(self.service, self._session.id, "advance_family", self.lease) as tx:
            if tx.session.options == options:
                tx.set(options=changed)
        return False

    def _apply(self, tx: SessionTransaction, found_setup: str | None) -> rules.FamilyStep:
        """Nothing starts unless the workspace was prepared, and so `found_setup` is known."""
        goal = tx.get(Goal, self._goal_id)
        if tx.session.waiting:
            tx.set(waiting=False)
        if self._usage.seconds:
            goal = tx.update(goal, usage=goal.usage + self._usage)
            count_usage(tx, self._usage)
        step = rules.next_step(goal, self._measurable)
        if step.pause:
            pause_for_user(self.service, tx, goal, step.pause)
        for subgoal in step.start if found_setup is not None else ():
            _start(tx, subgoal, child_options(tx.session, goal, found_setup or ""))
        if step.land:
            save_subgoals(tx, tx.get(Goal, goal.id), [replace(step.land, state="landing")])
            tx.set(landing=goal.id)
        return step

    def _give_up(self, reason: Reason) -> tuple[str, float]:
        Landing(self.service, self.lease, self.workspace, self._goal_id).fail(reason)
        return f"goal paused ({reason.cause})", 0


def child_options(parent: Session, goal: Goal, found_setup: str) -> SessionOptions:
    """The parent's, for a clone whose work goes to the parent alone."""
    options, project = parent.options, parent.options.project
    setup, copy = options.setup or project.setup, options.copy or project.copy
    found = tuple(each for each in project.found if each not in goal.checks)
    if found_setup and not (setup or copy):
        setup, found = (found_setup,), (*found, found_setup)
    return replace(
        options,
        parent_id=parent.id,
        isolated=True,
        push=False,
        branch=None,
        checks=(),
        guards=rules.guards_of(options, goal),
        setup=setup,
        copy=copy,
        project=Project(project.has_file, found, project.problems),
    )


def _start(tx: SessionTransaction, subgoal: Subgoal, options: SessionOptions) -> None:
    """Or resume it. Either change to its goal reaches its row."""
    parent = tx.live_goal()
    assert parent
    if subgoal.session_id and subgoal.goal_id:
        child = tx.child(subgoal.session_id)
        goal = updates.resume_goal(child, child.get(Goal, subgoal.goal_id))
    else:
        child, goal = _create(tx, parent, subgoal, options)
    if not (goal.turns_taken or child.session.turn_id):  # until its agent has run, there is nothing to judge
        updates.queue_turn(child, "goal", build_subgoal_prompt(subgoal, parent.intent), goal_id=goal.id)


def _create(
    tx: SessionTransaction, parent: Goal, subgoal: Subgoal, options: SessionOptions
) -> tuple[SessionTransaction, Goal]:
    child = tx.add_child(Session(new_id(), options, options.workspace, options.pool, parent_id=tx.session.id))
    goal = Goal(
        new_id(),
        child.session.id,
        time.time(),
        subgoal.intent,
        subgoal.criteria,
        subgoal.checks,
        parent.judge,
        turn_budget=parent.turn_budget,
        parent_goal_id=parent.id,
    )
    save_subgoals(
        tx, parent, [replace(subgoal, state="working", session_id=goal.session_id, goal_id=goal.id)]
    )
    child.add(goal)
    updates.announce_goal(child, goal)
    return child, goal
