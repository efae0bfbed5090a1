"""One try to merge a met subgoal with its parent's files, and to check the result. It writes no record."""

from dataclasses import replace

from app.core import split_prompts
from app.core.evidence import Evidence
from app.core.evidence_prompts import describe_obstacles
from app.core.frames import CheckEnd, CheckStart
from app.core.goal import Goal, with_goal_checks
from app.core.options import SessionOptions
from app.core.text import some_of
from app.core.waivers import Waiver
from app.live.lease import Lease
from app.store.records import Session
from app.supervisor.record.secrets import made_safe
from app.supervisor.service import Service
from app.workspace.interface import Workspace


class MergeAttempt:
    """After `check`, it holds what was found."""

    def __init__(
        self, service: Service, lease: Lease, parent: Session, goal: Goal, child: Session, met: Goal
    ) -> None:
        self._lease, self.safe = lease, made_safe(child.options)
        self._to_keep = goal.landed_checks
        self._options = with_goal_checks(_with_parents_terms(child.options, parent.options, goal), met)
        self.child, self.met = child, met
        self.folder = service.workspace(child.id, self._options)
        self.work = self.folder.subgoal_work(lease.stop, self.safe)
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
        checks, last = self.folder.checks(1, self._lease.stop, self.safe), Evidence(self.child.memory.checks)
        if not has_merged and not last.blocks_approval and checks.are_current(last.checks):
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
                result = self.folder.run_check(command, self._lease.stop, self.safe)
                if not result.passed:
                    self._lease.emit(CheckEnd.of(result, "landing"))
                    evidence = replace(evidence, checks=(*evidence.checks, result))
        return evidence

    def _announce(self, command: str) -> None:
        self._lease.emit(CheckStart(command, "landing"))


def _with_parents_terms(child: SessionOptions, parent: SessionOptions, goal: Goal) -> SessionOptions:
    """The user may have added to them since the subgoal started."""
    guards = (*child.guards, *parent.named_commands, *goal.checks)
    return replace(child, guards=tuple(dict.fromkeys(guards)), waive=(*child.waive, *parent.waive))
