"""A rollback is recorded as a turn, so that it has a diff and can be rolled back itself."""

import time
from dataclasses import replace
from typing import Any

from app.core.failures import Conflict, Fault
from app.core.outcomes import rollback_result
from app.core.prompts import bullets, describe_rollback, describe_undone_rollback, paragraphs
from app.core.text import some_of
from app.core.turn.memory import Memory
from app.live.lease import Lease
from app.store.records import Receipt, Session, SessionOutcome, Turn, new_id
from app.supervisor.record import updates
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.standing import first_unsettled, is_whole
from app.supervisor.record.subgoals import follow_rollback, require_open_to_work
from app.supervisor.record.tallying import count_rollback, file_totals
from app.supervisor.service import Service
from app.workspace.interface import OnConflict

BUSY = "The session is working. Wait for it, or cancel it first."
NOT_KEPT = (
    "These could not be restored. Snapshots don't hold installed packages, caches and build output, nor "
    "what is unreadable or above `snapshot_room`. They stay as the session left them. "
    "If that matters, install or build them anew, or take them from a backup:"
)
NOT_WRITTEN = "These could not be written:"
LEFT = "These may still hold the session's work, because your own changes are mixed with it:"
MERGED = "Your own later edits stay in:"
OVERWRITTEN = "Your own later edits went too, and undoing this rollback brings them back:"
TOLD_ROLLBACKS = 5


def roll_back_under(
    service: Service,
    lease: Lease,
    session: Session,
    target: Turn,
    on_conflict: OnConflict,
    receipt: Receipt | None,
) -> str:
    """Returns the id of the turn that records it."""
    # Stored before any file is touched, so that even a rollback that is cut off can be undone.
    with relayed_transaction(service, session.id, "rollback", lease) as tx:
        if earlier := updates.already_created(tx, receipt):
            return earlier
        if tx.session.next_task:
            raise Conflict(BUSY)
        require_open_to_work(tx)
        prompt, number = f"Roll back to before turn {target.number}.", tx.session.last_turn + 1
        cut_off: dict[str, Any] = {
            "status": "finished",
            "outcome": "error",
            "reason": "It was cut off.",
            "cause": "step_failed",
        }
        turn = Turn(new_id(), session.id, number, "rollback", prompt, reverts_from=target.number, **cut_off)
        tx.add(turn)
        tx.set(last_turn=number)
    try:
        results = _revert(service, session, target, turn, on_conflict)
    except Fault as fault:
        results = {"reason": str(fault)}
    except Conflict:
        with relayed_transaction(service, session.id, "rollback", lease) as tx:
            tx.remove_turn(turn)
            # A cancel covers every number up to the last, so a number that it covers is not used again.
            if tx.session.last_turn == number > tx.session.cancelled_through:
                tx.set(last_turn=number - 1)
        raise
    files = file_totals(service.workspace(session.id, session.options))
    with relayed_transaction(service, session.id, "rollback", lease) as tx:
        turn = tx.update(turn, finished_at=time.time(), **results)
        turns = tx.turns()
        tx.set(memory=_remember(tx.session.memory, target, turn, first_unsettled(turns)), attention=None)
        updates.note_outcome(tx, _outcome(target, turn))
        count_rollback(tx, turn, turns, files)
        follow_rollback(tx, turns)
        updates.keep_receipt(tx, receipt, turn.id)
        updates.announce_queued(tx, turn)
        updates.announce_started(tx, turn)
        updates.announce_finished(tx, turn)
    return turn.id


def _outcome(target: Turn, rollback: Turn) -> SessionOutcome | None:
    result = rollback_result(rollback.outcome, rollback.cause)
    return None if result == "rolled_back" and target.origin == "rollback" else result


def _remember(memory: Memory, target: Turn, rollback: Turn, unsettled_since: int) -> Memory:
    complete = is_whole(rollback)
    if target.origin == "rollback":
        note = describe_undone_rollback(target.number, complete)
    else:
        note = describe_rollback(target.number, target.prompt, complete)
    # The checks' results and the agent's last words are about files that are gone.
    memory = replace(memory, checks=(), last_words="")
    if complete:  # neither a rollback nor its undo approves anything
        unapproved_since = min(filter(None, (unsettled_since, memory.unapproved_since)), default=0)
        memory = replace(memory, baseline_turn=unsettled_since, unapproved_since=unapproved_since)
    return replace(memory, rollbacks=(*memory.rollbacks, note)[-TOLD_ROLLBACKS:])


def _revert(
    service: Service, session: Session, target: Turn, turn: Turn, on_conflict: OnConflict
) -> dict[str, Any]:
    workspace = service.workspace(session.id, session.options)
    undone = workspace.rollback(target.number, turn.number, on_conflict)
    notes = {
        NOT_KEPT: undone.lost,
        NOT_WRITTEN: undone.unwritten,
        LEFT: undone.left,
        MERGED: undone.merged,
        OVERWRITTEN: undone.overwritten,
    }
    reason = paragraphs(*(paragraphs(why, bullets(paths)) for why, paths in notes.items() if paths))
    causes = {
        "not_written": undone.unwritten,
        "not_restored": undone.lost or undone.left,
        "own_edits": reason,
    }
    cause = next((each for each, applies in causes.items() if applies), None)
    subject = f"Revert the changes to {some_of(undone.changes.files, undone.changes.file_count, most=2)}"
    try:
        outcome, published = "unreviewed", workspace.finish_turn(turn.number, subject)
    except Fault as fault:
        outcome, cause, published = "error", "not_published", None
        reason = paragraphs(f"The files were rolled back, but not handed back: {fault}", reason)
    return {
        "outcome": outcome,
        "reason": reason or None,
        "cause": cause,
        "files_changed": undone.changes.file_count,
        "files": undone.changes.files,
        "branch": published and published.branch,
        "commit": published and published.commit,
    }
