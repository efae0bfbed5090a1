"""The steps that the workspace carries out: preparing, the baseline, the snapshot, checks and waivers."""

from app.core.cycle import Halted
from app.core.failures import SetupFailed
from app.core.found_commands import is_useless_guard
from app.core.frames import CheckEnd, CheckStart, DoubtRaised, NotKept, SnapshotProgress
from app.core.turn.events import BaselineMeasured, ChecksFinished, Prepared, SnapshotTaken, WaiversApplied
from app.core.turn.state import ApplyWaivers, MeasureBaseline
from app.core.waivers import parse_waivers
from app.supervisor.turn.running import RunningTurn
from app.supervisor.turn.steps import agent, project


def prepare(turn: RunningTurn) -> Prepared | Halted:
    if halt := turn.halt_by_goal(goal := turn.goal()):
        return halt
    if turn.state.options.project.unread is not None:
        project.read_project(turn)
    _set_up(turn)
    with turn.timed():
        unkept = turn.workspace.begin_turn(
            turn.state.number, turn.lease.stop, lambda *bytes_: turn.lease.emit(SnapshotProgress(*bytes_))
        )
    if unkept:
        turn.lease.emit(NotKept.of(unkept))
    agent.confirm_choices(turn, goal)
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
    results = []
    for command in filter(turn.state.options.commands.__contains__, step.commands):
        turn.lease.emit(CheckStart(command, "baseline"))
        with turn.timed():
            result = turn.checks(turn.state.baseline_turn).measure_baseline(command)
        turn.lease.emit(CheckEnd.of(result, "baseline"))
        if is_useless_guard(result, turn.state.options):
            project.drop_found(turn, "test command", command, result.output)
        else:
            results.append(result)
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


def _set_up(turn: RunningTurn) -> None:
    options = turn.state.options
    try:
        turn.prepare_workspace()
    except SetupFailed as failure:
        if not (setup := options.found_setup):
            raise
        project.drop_found(turn, "setup", setup, str(failure))
        turn.prepare_workspace()
