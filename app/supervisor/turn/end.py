"""A turn's end: exactly once, in the record, with all that follows from it for the session and its goal."""

from dataclasses import replace

from app.core.causes import Reason
from app.core.cycle import Finish, closing_frames
from app.core.failures import Fault, Unavailable
from app.core.goal import Goal
from app.core.tally import FileTotals
from app.core.turn import ending
from app.core.turn.state import TurnState
from app.disk import full_disk_problem
from app.store.records import Turn
from app.store.transaction import SessionTransaction
from app.supervisor.maintenance.notifications import notify_of_turn, pause_for_user
from app.supervisor.record import archive, updates
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.subgoals import charge_parent
from app.supervisor.record.tallying import count_turn, file_totals
from app.supervisor.service import Service
from app.supervisor.turn.commit_message import commit_message
from app.supervisor.turn.running import RunningTurn
from app.workspace.interface import Published, PublishStopped


def finish_turn(turn: RunningTurn, finish: Finish) -> None:
    service, lease, state, published = turn.service, turn.lease, turn.state, None
    stopped_note = None
    if state.work.prepared or state.work.cut_off:
        _wait_while_disk_is_full(turn)
        try:
            try:
                published = _publish(turn, finish)
            except PublishStopped as stopped:
                if not lease.cancelled:  # another worker takes the turn over, and hands the commit back
                    turn.put_down(0)
                    return
                published, stopped_note = stopped.kept, Reason("not_published", stopped.kept.note)
            state = _with_last_changes(turn) if state.work.cut_off or lease.crashes else state
        except Fault as fault:
            _wait_while_disk_is_full(turn)
            finish = ending.unpublished(finish, turn.safe(str(fault)))
    if published and published.note:
        finish = ending.with_note(finish, Reason("commit_differs", published.note))
    files = file_totals(turn.workspace) if state.work.changes.file_count else None
    frames = archive.unarchived(service, lease.session_id, 0)
    with relayed_transaction(service, lease.session_id, "finish_turn", lease, ending=True) as tx:
        if tx.session.turn_id == state.id:
            archive.store_stretch(tx, frames)
            cancelled = tx.session.cancelled_through >= state.number
            finish = ending.after_user_actions(finish, cancelled, tx.session.plan_generation)
            finish = ending.with_note(finish, stopped_note) if stopped_note else finish
            turn.ended = _record_end(service, tx, state, finish, published, files)


def _wait_while_disk_is_full(turn: RunningTurn) -> None:
    """Raises Unavailable, so that the commit is made once there is room."""
    service, lease = turn.service, turn.lease
    if not lease.cancelled and (problem := full_disk_problem(service.settings.home)):
        with relayed_transaction(service, lease.session_id, "record_wait", lease) as tx:
            if tx.session.turn_id == turn.state.id and not tx.session.waiting:
                updates.mark_waiting(tx, turn.state.id, None, problem)
        raise Unavailable(problem)


def _publish(turn: RunningTurn, finish: Finish) -> Published | None:
    state = turn.state
    message = commit_message(turn, finish) if state.options.commits else ""
    return turn.workspace.finish_turn(state.number, message, turn.lease.stop)


def _with_last_changes(turn: RunningTurn) -> TurnState:
    """Adds what a run wrote that was cut off before its snapshot."""
    state = turn.state
    work = replace(state.work, changes=turn.workspace.changes(state.number, state.number))
    if state.options.protect:
        work = replace(work, evidence=replace(work.evidence, tampered=turn.workspace.tampered()))
    return replace(state, work=work)


def _record_end(
    service: Service,
    tx: SessionTransaction,
    state: TurnState,
    finish: Finish,
    published: Published | None,
    files: FileTotals | None,
) -> Turn:
    work = state.work
    turn = updates.end_turn(
        tx,
        state.id,
        finish.outcome,
        finish.reason,
        closing_frames(finish, state.cycle.limit),
        rounds=state.cycle.round,
        checks=work.evidence.checks,
        usage=state.usage,
        files_changed=work.changes.file_count,
        files=work.changes.files,
        tampered=work.evidence.tampered,
        doubts=ending.doubts_of(state),
        summary=state.agent.summary or None,
        review=state.review.last_words or None,
        branch=published and published.branch,
        commit=published and published.commit,
    )
    memory, last_turn = ending.remember(tx.session.memory, state, finish, turn.prompt), tx.session.last_turn
    tx.set(memory=ending.with_matters(memory, state, finish, last_turn))
    updates.set_attention(tx, ending.attention_after(tx.session.memory, finish, last_turn))
    if ending.still_planning(state, finish):
        updates.note_planning(tx, turn.id, True)
    own = None
    if not turn.goal_id:
        updates.note_outcome(tx, "failing" if ending.ends_failing(state, finish) else finish.outcome)
    else:
        own = tx.get(Goal, turn.goal_id)
        own = tx.save(
            own, ending.charge_goal(own, state, finish, judge_asked_to_wait=turn.not_before is not None)
        )
        charge_parent(tx, own, state.uncharged)
    count_turn(tx, turn, own, files, state.agent.performers)
    goal = tx.live_goal() if tx.session.goal_active else None
    goes_on = bool(tx.session.turn_id) or tx.session.awaits_subgoals
    if goal is None:
        if finish.outcome not in ("cancelled", "superseded"):
            notify_of_turn(service, tx, turn)
    elif reason := ending.reason_to_pause(state, finish, goes_on, tx.session.plan_pending):
        pause_for_user(service, tx, goal, reason)
    return turn
