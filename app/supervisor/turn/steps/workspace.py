"""The steps that the workspace carries out: preparing, the baseline, the snapshot, checks and waivers."""

from app.core.cycle import Halted
from app.core.frames import CheckEnd, CheckStart, DoubtRaised, NotKept, SnapshotProgress
from app.core.turn.events import BaselineMeasured, ChecksFinished, Prepared, SnapshotTaken, WaiversApplied
from app.core.turn.state import ApplyWaivers, MeasureBaseline
from app.core.waivers import parse_waivers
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
    state = turn.state
    fingerprint = turn.workspace.fingerprint() if state.goal_id else ""
    if not (state.options.commands or state.options.protect):
        return Prepared(fingerprint=fingerprint)
    checks = turn.checks(state.baseline_turn)
    doubts = checks.doubt_protection()
    for doubt in doubts:
        turn.lease.emit(DoubtRaised(doubt.kind, doubt.text, doubt.paths))
    known = tuple(filter(None, map(checks.known_baseline, state.options.commands)))
    return Prepared(known, doubts, fingerprint)


def measure_baseline(turn: RunningTurn, step: MeasureBaseline) -> BaselineMeasured:
    checks, results = turn.checks(turn.state.baseline_turn), []
    for command in step.commands:
        turn.lease.emit(CheckStart(command, "baseline"))
        with turn.timed():
            results.append(checks.measure_baseline(command))
        turn.lease.emit(CheckEnd.of(results[-1], "baseline"))
    return BaselineMeasured(tuple(results))


def take_snapshot(turn: RunningTurn) -> SnapshotTaken:
    state = turn.state
    changes = turn.workspace.end_run(state.number, state.run_number)
    has_work = changes.turn.file_count or changes.turn.warnings or state.work.earlier_turn
    doubts = (
        turn.examine(state.baseline_turn, "run").doubts if has_work and not state.options.commands else ()
    )
    return SnapshotTaken(changes.run, changes.turn, changes.tampered, changes.fingerprint, doubts)


def run_checks(turn: RunningTurn) -> ChecksFinished:
    state = turn.state
    evidence = turn.examine(state.baseline_turn, "run")
    changes = turn.workspace.end_run(state.number, state.run_number)  # with what the checks wrote
    return ChecksFinished(evidence, changes.turn, changes.fingerprint)


def apply_waivers(turn: RunningTurn, step: ApplyWaivers) -> WaiversApplied:
    waived = turn.waive(turn.state.baseline_turn, parse_waivers(step.approval.body), "run")
    return WaiversApplied(waived or turn.state.work.evidence)
