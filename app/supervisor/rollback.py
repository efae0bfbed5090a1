"""A rollback is recorded as a turn, so that it has a diff and can be rolled back itself."""

import time
from typing import Any

from app.core.failures import Conflict, Fault
from app.core.prompts import bullets, paragraphs
from app.live.lease import Lease
from app.store.records import Memory, Receipt, Session, Turn, new_id
from app.supervisor import bookkeeping as books
from app.supervisor.relay import change
from app.supervisor.service import Service

BUSY = "The session is working. Wait for it, or cancel it first."


def roll_back_under(
    service: Service, lease: Lease, session: Session, target: Turn, receipt: Receipt | None
) -> str:
    """Returns the id of the turn that records it."""
    # Stored before any file is touched, so that even a rollback that is cut off can be undone.
    with change(service, session.id, lease) as ledger:
        if earlier := books.already_created(ledger, receipt):
            return earlier
        if ledger.session.next_task:
            raise Conflict(BUSY)
        prompt, number = f"Roll back to before turn {target.number}.", ledger.session.last_turn + 1
        cut_off: dict[str, Any] = {"status": "finished", "outcome": "error", "reason": "It was cut off."}
        turn = Turn(new_id(), session.id, number, "rollback", prompt, **cut_off)
        ledger.add(turn)
        ledger.set(last_turn=number)
    try:
        results = _revert(service, session, target, turn)
    except Fault as fault:
        results = {"reason": str(fault)}
    except Conflict:
        with change(service, session.id, lease) as ledger:
            ledger.remove_turn(turn)
            if ledger.session.last_turn == number:
                ledger.set(last_turn=number - 1)
        raise
    with change(service, session.id, lease) as ledger:
        turn = ledger.update(turn, finished_at=time.time(), **results)
        # The agent's conversation and the checks' last results are about files that are gone.
        ledger.set(memory=Memory(), attention=None)
        books.keep_receipt(ledger, receipt, turn.id)
        books.announce_queued(ledger, turn)
        books.announce_started(ledger, turn)
        books.announce_finished(ledger, turn)
    return turn.id


def _revert(service: Service, session: Session, target: Turn, turn: Turn) -> dict[str, Any]:
    workspace = service.crew(session.id, session.options).workspace
    changes, unrestored = workspace.rollback(target.number, turn.number)
    published = workspace.finish_turn(turn.number, turn.prompt)
    return {
        "outcome": "unreviewed",
        "reason": paragraphs("These could not be restored:", bullets(unrestored)) if unrestored else None,
        "files_changed": changes.file_count,
        "files": changes.files,
        "branch": published and published.branch,
        "commit": published and published.commit,
    }
