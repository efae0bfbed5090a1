"""A turn's end: exactly once, in the record, with all that follows from it for the session and its goal."""

from dataclasses import replace

from app.core.cycle import Finish, closing_frames
from app.core.failures import NOT_HANDED_BACK, Fault
from app.core.goal import FINISHED, Goal, PauseCause
from app.core.prompts import PLAN_OPEN_REASON, PLAN_REJECTED_REASON, paragraphs, without_preamble
from app.core.text import clip
from app.store.records import Memory, Session, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.maintenance.notifications import notify_of_goal, notify_of_turn
from app.supervisor.record import archive, updates
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.service import Service
from app.supervisor.step_context import StepContext
from app.supervisor.turn.state import Progress
from app.workspace.interface import Published

UNFINISHED_CHARS = 8000
UNHEARD_RETRIES = 4  # kept besides the first request


def finish_turn(context: StepContext, progress: Progress, finish: Finish) -> None:
    service, lease = context.service, context.lease
    finish, published = _close_workspace(context, progress, finish)
    frames = archive.unarchived(service, lease.session_id, 0)
    with relayed_transaction(service, lease.session_id, lease, ending=True) as tx:
        if tx.session.turn_id == progress.turn_id:
            archive.store_stretch(tx, frames)
            _record_end(service, tx, progress, _overruled(tx.session, progress, finish), published)


def _close_workspace(
    context: StepContext, progress: Progress, finish: Finish
) -> tuple[Finish, Published | None]:
    if not (progress.prepared or progress.run_begun):
        return finish, None
    try:
        subject = " ".join(progress.cycle.request[:200].partition("\n\n")[0].split())[:60]
        published = context.workspace.finish_turn(progress.number, f"Turn {progress.number}: {subject}")
        if progress.run_begun or context.lease.crashes:
            progress.changes = context.workspace.changes(progress.number, progress.number)
            if progress.options.protect:
                progress.evidence = replace(progress.evidence, tampered=context.workspace.tampered())
    except Fault as fault:
        cause = context.safe(str(fault))
        if finish.outcome in ("done", "ignored", "unreviewed"):
            reason = f"The work ended as {finish.outcome}, but was {NOT_HANDED_BACK}: {cause}"
            return Finish("error", reason), None
        return replace(finish, reason=paragraphs(finish.reason or "", cause)), None
    if published and published.note:
        finish = replace(finish, reason=paragraphs(finish.reason or "", published.note))
    return finish, published


def _overruled(session: Session, progress: Progress, finish: Finish) -> Finish:
    """A user's action that has its 2xx outranks any verdict."""
    if session.cancelled_through >= progress.number:
        return Finish("cancelled", "Cancelled by the user.")
    if finish.plan and finish.outcome != "cancelled" and session.plan_generation != finish.plan.generation:
        return Finish("superseded", "The user decided the plan first.")
    return finish


def _record_end(
    service: Service, tx: SessionTransaction, progress: Progress, finish: Finish, published: Published | None
) -> None:
    turn = updates.end_turn(
        tx,
        progress.turn_id,
        finish.outcome,
        finish.reason,
        closing_frames(finish, progress.cycle.limit),
        rounds=progress.cycle.round,
        checks=progress.evidence.checks,
        usage=progress.usage,
        files_changed=progress.changes.file_count,
        files=progress.changes.files,
        tampered=progress.evidence.tampered,
        branch=published and published.branch,
        commit=published and published.commit,
    )
    tx.set(
        memory=_memory(tx.session.memory, turn, progress, finish),
        attention=finish.reason if finish.outcome == "human" else None,
    )
    if _still_planning(progress, finish):
        updates.note_planning(tx, turn.id, True)
    if turn.goal_id:
        _charge_goal(tx, tx.get(Goal, turn.goal_id), turn, progress)
    else:
        failing = finish.outcome in ("ignored", "unreviewed") and progress.evidence.blocks_approval
        updates.note_outcome(tx, "failing" if failing else finish.outcome)
    goal = tx.live_goal() if tx.session.goal_active else None
    if goal is None:
        if finish.outcome not in ("cancelled", "superseded"):
            notify_of_turn(service, tx, turn)
    elif reason := _reason_to_pause(tx.session, progress, finish):
        goal = updates.pause_goal(tx, goal, _cause(finish, progress), reason)
        tx.set(attention=reason)
        notify_of_goal(service, tx, goal)


def _still_planning(progress: Progress, finish: Finish) -> bool:
    return progress.plan_mode and finish.outcome != "superseded"


def _memory(before: Memory, turn: Turn, progress: Progress, finish: Finish) -> Memory:
    checks = progress.evidence.checks or progress.known_checks
    settled = finish.outcome in ("done", "ignored", "unreviewed")
    since = 0 if settled else before.unapproved_since or turn.number
    memory = replace(before, checks=checks, last_words=progress.last_words, unapproved_since=since)
    if progress.agent_prompted:
        memory = replace(memory, conversation=progress.conversation, unheard=(), rollbacks=())
    elif finish.outcome == "cancelled":
        return memory  # its request is withdrawn
    else:
        first, *retries = dict.fromkeys((*before.unheard, without_preamble(turn.prompt)))
        memory = replace(memory, unheard=(first, *retries[-UNHEARD_RETRIES:]))
    stopped_short = finish.outcome in ("human", "capped", "error", "cancelled") or _still_planning(
        progress, finish
    )
    unfinished = (clip(progress.cycle.request, UNFINISHED_CHARS), clip(finish.reason or "", UNFINISHED_CHARS))
    return replace(memory, unfinished=unfinished if stopped_short else None)


def _charge_goal(tx: SessionTransaction, goal: Goal, turn: Turn, progress: Progress) -> None:
    """A goal that was abandoned meanwhile stays as it is; the turn still shows what it spent."""
    if goal.status in FINISHED:
        return
    known = {check.command for check in goal.baseline}
    first_results = tuple(
        replace(each, output="") for each in progress.known_checks if each.command not in known
    )
    waited = turn.not_before is not None
    tx.update(
        goal,
        usage=goal.usage + turn.usage,
        baseline=goal.baseline + first_results,
        uncounted_turn=goal.uncounted_turn or progress.prepared,
        idle_turns=0 if turn.files_changed or waited else goal.idle_turns + 1,
    )


def _cause(finish: Finish, progress: Progress) -> PauseCause:
    if finish.outcome == "error":
        return "error"
    return "budget" if progress.over_budget else "question"


def _reason_to_pause(session: Session, progress: Progress, finish: Finish) -> str | None:
    match finish.outcome:
        case "cancelled":
            return None  # the cancel paused the goal, and the user has resumed it since
        case "superseded":
            return None if session.turn_id else PLAN_REJECTED_REASON
        case "human":
            return finish.reason
        case "error":
            return f"The turn failed: {finish.reason}"
        case _:
            return PLAN_OPEN_REASON if progress.plan_mode or session.plan_pending else None
