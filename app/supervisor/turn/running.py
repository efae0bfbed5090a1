"""A turn while one worker holds it: applies each event to the state, and carries out the effects."""

from functools import partial
from threading import RLock

from app.core.cycle import Halted, ReviewPlan
from app.core.doubts import MAX_OF_A_KIND
from app.core.failures import Unavailable
from app.core.frames import Frame
from app.core.goal import Goal, reason_not_to_run, spent_budget
from app.core.hosts import Blocked
from app.core.turn.events import Delayed, Event, HostBlocked, OptionsChanged, PartReviewed, Spent
from app.core.turn.state import TurnState
from app.core.turn.transitions import Transition, advance_turn, overruled
from app.core.usage import Usage
from app.failpoints import failpoint
from app.live.lease import Lease
from app.store.records import Turn
from app.supervisor.record.subgoals import charge_parent
from app.supervisor.service import Service
from app.supervisor.step_context import StepContext
from app.supervisor.turn import saved_state


class RunningTurn(StepContext):
    def __init__(self, service: Service, lease: Lease, state: TurnState) -> None:
        super().__init__(service, lease, state.options)
        self.state = state
        self.told: list[Frame] = []  # the frames of the transitions that this worker made
        self.ended: Turn | None = None  # set once this worker has recorded the end
        self._applying = RLock()  # an agent reports from any thread

    def apply(self, event: Event) -> None:
        with self._applying:
            before, transition = self.state, advance_turn(self.state, event)
            if halt := self._save(transition, event):
                transition = overruled(before, transition.state, halt)
                self._save(transition, halt)
            self.state = transition.state
            if isinstance(event, OptionsChanged):
                self.workspace = self.workspace_with(event.options)
            self.told += transition.frames

    def spend(self, usage: Usage) -> None:
        # Its siblings must see a subgoal's time as well.
        is_due = usage.is_paid or (usage.seconds >= 1 and self.state.options.parent_id is not None)
        self.apply(Spent(usage, charged=is_due and self._charge_goal(usage)))

    def host_blocked(self, blocked: Blocked) -> None:
        with self._applying:
            if blocked not in (known := self.state.work.blocked) and len(known) < MAX_OF_A_KIND:
                self.apply(HostBlocked(blocked))
                super().host_blocked(blocked)

    def put_down(self, until: float) -> None:
        """Let go of the turn, for any worker to go on with at that time."""
        self.lease.commit("put_down", saved_state.dump(self.state), self.state.task, release_until=until)

    def goal(self) -> Goal | None:
        return self.service.store.get(Goal, self.state.goal_id) if self.state.goal_id else None

    def halt_by_goal(self, goal: Goal | None) -> Halted | None:
        """Set if the turn's goal allows no further run."""
        if goal is None:
            return None
        measurable = self.service.roster.measurable(self.state.options.agent)
        reason = reason_not_to_run(goal, self.state.uncharged + measurable)
        if goal.parent_goal_id and goal.status == "active":
            parent = self.service.store.get(Goal, goal.parent_goal_id)
            reason = reason or spent_budget(parent, parent.usage + self.state.uncharged + measurable)
        return Halted("cancelled" if goal.status == "paused" else "human", reason) if reason else None

    def _charge_goal(self, usage: Usage) -> bool:
        """At once, so that the goal shows its spend in mid-turn. False leaves it to the turn's end."""
        if self.state.goal_id is None:
            return False
        try:
            with self.service.store.transaction(self.lease.session_id) as tx:
                goal = tx.get(Goal, self.state.goal_id)
                tx.update(goal, usage=goal.usage + usage)
                charge_parent(tx, goal, usage)
        except Unavailable:
            return False
        failpoint("sql of charge_goal")
        return True

    def _save(self, transition: Transition, event: Event) -> Halted | None:
        """Returns what the user did meanwhile, if that keeps a step from being committed."""
        before, state, ends_step = self.state, transition.state, transition.save == "commit"
        if transition.save == "soon":
            self.lease.save_soon(partial(saved_state.dump, state), state.task)
        if transition.save in ("soon", "later"):
            return None
        step = before.step
        answer = self.lease.commit(
            step.kind if ends_step else type(event).__name__,
            saved_state.dump(state),
            state.task,
            transition.frames,
            unless_cancelled=ends_step,
            plan_generation=step.plan.generation if ends_step and isinstance(step, ReviewPlan) else None,
            progressed=ends_step or isinstance(event, Delayed | PartReviewed),
            release_until=0 if state.cycle.round > before.cycle.round else None,
        )
        return None if answer == "ok" else Halted(answer)
