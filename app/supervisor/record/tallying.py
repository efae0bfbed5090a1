"""Keeps a session's tally up as its turns end, its goal advances and its work is rolled back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from app.core.doubts import lasting
from app.core.evidence import CheckResult
from app.core.failures import Fault
from app.core.goal import Goal
from app.core.performer import Performer, with_performers
from app.core.tally import REASON_CHARS, Ending, FileTotals, Known, Tally
from app.core.text import clip
from app.core.usage import Usage
from app.store.records import Turn
from app.store.transaction import SessionTransaction
from app.supervisor.record.standing import is_settled, is_whole, standing_turns
from app.workspace.interface import Workspace


def file_totals(workspace: Workspace) -> FileTotals | None:
    """Of the session's whole change."""
    try:
        return FileTotals.of(workspace.file_changes(1, {}))
    except Fault:
        return None


def count_turn(
    tx: SessionTransaction,
    turn: Turn,
    goal: Goal | None,
    files: FileTotals | None,
    performers: Sequence[Performer],
) -> None:
    """`files` are needed only if the turn changed any."""
    tally = tx.session.tally or tally_of_released(each for each in tx.turns() if each.id != turn.id)
    tally = replace(tally.after_turn(_ending(turn, goal)), usage=tally.usage + turn.usage)
    tally = replace(tally, performers=with_performers(tally.performers, performers))
    tx.set(tally=replace(tally, files=files) if turn.files_changed else tally)


def count_advance(tx: SessionTransaction, goal: Goal, checks: tuple[CheckResult, ...]) -> None:
    tally = tx.session.tally or tally_of_released(tx.turns())
    tally = tally.with_evidence(checks or tally.checks, _known_of(goal))
    if goal.status in ("abandoned", "impossible") and goal.last_verdict:
        tally = replace(tally, reason=clip(goal.last_verdict.reason, REASON_CHARS))
    tx.set(tally=tally.settled() if goal.status == "satisfied" else tally)


def count_usage(tx: SessionTransaction, usage: Usage) -> None:
    """Of a judge. A turn's is counted with the turn."""
    tally = tx.session.tally or tally_of_released(tx.turns())
    tx.set(tally=replace(tally, usage=tally.usage + usage))


def count_rollback(
    tx: SessionTransaction, rollback: Turn, turns: Sequence[Turn], files: FileTotals | None
) -> None:
    before = tx.session.tally or tally_of_released(turns)
    if is_whole(rollback):
        tally = _recount(Tally(before.usage, performers=before.performers), standing_turns(turns))
        tally = replace(tally, files=files) if tally.working_turn_id else tally
    else:  # any of the work may be left, so all that is known against it stays
        tally = replace(before, files=files, checks=(), turn_id=rollback.id)
    proven = _recount(Tally(), standing_turns(turns, intact=True))
    tx.set(tally=replace(tally, settled_gains=proven.settled_gains, open_gains=proven.open_gains))


def tally_of_released(turns: Iterable[Turn]) -> Tally:
    """For a session of format 1. The sizes of its changes and what its judge spent are not at hand."""
    ended = [turn for turn in turns if turn.finished_at]
    usage = sum((turn.usage for turn in ended), Usage(incomplete=any(turn.goal_id for turn in ended)))
    files = None if any(turn.files_changed for turn in ended) else FileTotals()
    return _recount(Tally(usage, files), standing_turns(ended))


def _recount(tally: Tally, standing: Sequence[Turn]) -> Tally:
    for turn in standing:
        tally = tally.after_turn(_ending(turn, None))
    return tally


def _ending(turn: Turn, goal: Goal | None) -> Ending:
    settled = is_settled(turn)
    known = _known_of(goal) if goal else Known(turn.id, turn.doubts, lasting(turn.doubts, settled))
    altered_tests = any(each.kind == "tests_changed" for each in turn.doubts)
    return Ending(turn.id, settled, bool(turn.files_changed), turn.checks, altered_tests, known, turn.reason)


def _known_of(goal: Goal) -> Known:
    is_met = goal.status == "satisfied"
    return Known(goal.id, goal.doubts, lasting(goal.doubts, approved=True) if is_met else goal.lasting_doubts)
