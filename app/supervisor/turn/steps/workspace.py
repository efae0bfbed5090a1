"""The steps that the workspace carries out: preparing, the baseline, the snapshot and the checks."""

from app.core.cycle import Halted
from app.core.frames import NotKept, SnapshotProgress
from app.core.turn.events import BaselineMeasured, ChecksFinished, Prepared, SnapshotTaken
from app.core.turn.state import MeasureBaseline
from app.supervisor.turn.running import RunningTurn


def prepare(turn: RunningTurn) -> Prepared | Halted:
    if halt := turn.halt_by_goal(turn.goal()):
        return halt
    turn.prepare_workspace()
    with turn.timed():
        unkept = turn.workspace.begin_turn(
            turn.state.number, turn.lease.stop, lambda *bytes_: turn.lease.emit(SnapshotProgress(*bytes_))
        )
    if unkept:
        turn.lease.emit(NotKept.of(unkept))
    return Prepared()


def measure_baseline(turn: RunningTurn, step: MeasureBaseline) -> BaselineMeasured:
    return BaselineMeasured(turn.run_checks(step.commands, "baseline"))


def take_snapshot(turn: RunningTurn) -> SnapshotTaken:
    changes = turn.workspace.end_run(turn.state.number, turn.state.run_number)
    return SnapshotTaken(changes.run, changes.turn, changes.tampered)


def run_checks(turn: RunningTurn) -> ChecksFinished:
    state = turn.state
    checks = turn.run_checks(state.options.checks, "run")
    changes = turn.workspace.end_run(state.number, state.run_number).turn  # with what the checks wrote
    return ChecksFinished(checks, changes)
