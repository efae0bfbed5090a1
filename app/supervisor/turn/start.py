"""A turn's start: in the record first, then in Redis."""

import time

from app.core.causes import Reason
from app.core.turn.opening import TurnRequest, given_up, open_turn
from app.core.turn.state import TurnState
from app.core.usage import UNKNOWN_USAGE
from app.live.lease import MAX_ATTEMPTS, Lease
from app.store.records import Turn
from app.store.transaction import SessionTransaction
from app.supervisor.leasing import GAVE_UP
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.updates import announce_started, resolve_plan
from app.supervisor.service import Service

STATE_LOST = Reason(
    "state_lost",
    "Redis lost its data while this turn was running, so it was not run again. "
    "Look at the diff, then send a new turn.",
)


def start_turn(service: Service, lease: Lease, turn_id: str) -> TurnState | None:
    """Without a turn to start now, gives up the lease and returns None."""
    with relayed_transaction(service, lease.session_id, "start_turn", lease) as tx:
        is_next = tx.session.turn_id == turn_id
        turn = (_record_start(tx, turn_id) or tx.get(Turn, turn_id)) if is_next else None
        goal = tx.live_goal()
    if not (turn and turn.started_at):
        lease.release((turn and turn.not_before) or 0)
        return None
    asked = TurnRequest(turn.id, turn.number, turn.origin, turn.prompt, turn.request, turn.plan, turn.goal_id)
    state = open_turn(asked, tx.session.options, tx.session.memory, goal)
    if lease.lost_turn == turn.number:
        return given_up(state, STATE_LOST)
    return given_up(state, GAVE_UP) if lease.crashes > MAX_ATTEMPTS else state


def _record_start(tx: SessionTransaction, turn_id: str) -> Turn | None:
    session = tx.session
    goal_id = session.goal_id if session.goal_active else None
    turn = tx.start_turn(turn_id, time.time(), status="running", goal_id=goal_id, usage=UNKNOWN_USAGE)
    if turn:
        tx.set(waiting=False, attention=None)
        announce_started(tx, turn)
        if session.plan_pending:
            resolve_plan(tx, session.plan_generation, "superseded", "user", turn_id)
    return turn
