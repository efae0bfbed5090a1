"""The steps that the workspace carries out: preparing, the baseline, the snapshot and the checks."""

from dataclasses import replace

from app.core.cycle import Halted
from app.core.turn.events import BaselineMeasured, ChecksFinished, Prepared, SnapshotTaken
from app.core.turn.state import MeasureBaseline
from app.supervisor.turn.running import RunningTurn


def prepare(turn: RunningTurn) -> Prepared | Halted:
    if halt := turn.halt_by_goal(turn.goal()):
        return halt
    turn.prepare_workspace()
    return Prepared()


def measure_baseline(turn: RunningTurn, step: MeasureBaseline) -> BaselineMeasured:
    return BaselineMeasured(turn.run_checks(step.commands, "baseline"))


def take_snapshot(turn: RunningTurn) -> SnapshotTaken:
    changes = turn.workspace.end_run(turn.state.number, turn.state.run_number)
    return SnapshotTaken(turn.safe_changes(changes.run), changes.turn, changes.tampered)


def run_checks(turn: RunningTurn) -> ChecksFinished:
    state = turn.state
    checks, changes = turn.run_checks(state.options.checks, "run"), state.work.changes
    if state.options.protect:  # a check may have rewritten a protected file
        changes = replace(changes, warnings=turn.workspace.changes(state.number, state.number).warnings)
    return ChecksFinished(checks, changes)
