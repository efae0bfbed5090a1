"""The evidence on which a goal is judged."""

from dataclasses import replace

from app.core.doubts import ranked
from app.core.evidence import Evidence
from app.core.found_commands import unchecked
from app.core.goal import Goal
from app.core.options import SessionOptions
from app.core.waivers import parse_waivers
from app.store.records import Session
from app.supervisor.step_context import StepContext


class GoalEvidence:
    def __init__(self, context: StepContext, session: Session, goal: Goal, options: SessionOptions) -> None:
        self._context, self._memory, self._goal, self._options = context, session.memory, goal, options
        self._since = session.memory.baseline_turn or session.last_turn + 1

    def gather(self) -> Evidence:
        """The turn's last results serve if it has just ended, and no file has changed since."""
        context, goal, memory = self._context, self._goal, self._memory
        if not self._options.commands:
            return Evidence(
                (), context.workspace.tampered(), ranked((*goal.doubts, unchecked(self._options)))
            )
        if memory.just_checked and not goal.wait:
            context.workspace.look(context.lease.stop)
            if context.checks(self._since).are_current(memory.checks):
                return Evidence(memory.checks, context.workspace.tampered(), goal.doubts)
        return self._with_earlier_doubts(context.examine(self._since, "goal"))

    def with_waivers(self, evidence: Evidence, judges_words: str) -> Evidence:
        """A judge may waive only where there is no reviewer."""
        waivers = () if self._options.autopilot else parse_waivers(judges_words)
        if not (waivers and evidence.blocks_approval):
            return evidence
        waived = self._context.waive(self._since, waivers, "goal")
        return self._with_earlier_doubts(waived) if waived else evidence

    def _with_earlier_doubts(self, evidence: Evidence) -> Evidence:
        workspace, protects = self._context.workspace, self._options.protect
        unmatched = self._context.checks(self._since).doubt_protection() if protects else ()
        doubts = ranked((*self._goal.lasting_doubts, *evidence.doubts, *unmatched))
        return replace(evidence, tampered=workspace.tampered(), doubts=doubts)
