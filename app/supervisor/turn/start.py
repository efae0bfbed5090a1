"""A turn's start: in the record first, then in Redis."""

import time
from dataclasses import replace

from app.core import prompts
from app.core.cycle import Cycle, Finish, Run
from app.core.goal import Goal
from app.core.usage import CUT_OFF_USAGE, UNKNOWN_USAGE
from app.live.lease import MAX_ATTEMPTS, Lease
from app.store.records import Session, Turn
from app.store.transaction import SessionTransaction
from app.supervisor.leasing import GAVE_UP_REASON
from app.supervisor.record.outbox import relayed_transaction
from app.supervisor.record.updates import announce_started, resolve_plan
from app.supervisor.service import Service
from app.supervisor.turn.state import Progress

STATE_LOST_REASON = (
    "Redis lost its data while this turn was running, so it was not run again. "
    "Look at the diff, then send a new turn."
)


def start_turn(service: Service, lease: Lease, turn_id: str) -> Progress | None:
    """Without a turn to start now, gives up the lease and returns None."""
    progress, not_before = None, 0.0
    with relayed_transaction(service, lease.session_id, lease) as tx:
        if tx.session.turn_id == turn_id:
            turn, goal = _record_start(tx, turn_id) or tx.get(Turn, turn_id), tx.live_goal()
            if not turn.started_at:
                not_before = turn.not_before or 0.0
            else:
                progress = _first_progress(
                    tx.session, turn, goal if goal and goal.id == turn.goal_id else None
                )
    if progress is None:
        lease.release(not_before)
    elif lease.lost_turn == progress.number:
        progress.cycle = replace(progress.cycle, step=Finish("human", STATE_LOST_REASON))
        progress.usage, progress.run_begun = CUT_OFF_USAGE, True
    elif lease.crashes > MAX_ATTEMPTS:
        progress.cycle = replace(progress.cycle, step=Finish("human", GAVE_UP_REASON))
        progress.usage = CUT_OFF_USAGE
    return progress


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


def _first_progress(session: Session, turn: Turn, goal: Goal | None) -> Progress:
    memory = session.memory
    checks = tuple(dict.fromkeys((*session.options.checks, *(goal.checks if goal else ()))))
    options = replace(session.options, checks=checks)
    request = turn.request or prompts.without_preamble(turn.prompt)
    if turn.origin == "user" and memory.unfinished:
        request = prompts.build_follow_up_request(*memory.unfinished, turn.prompt)
    # An unfinished request may tell of a rollback already.
    request = prompts.paragraphs(request, *(each for each in memory.rollbacks if each not in request))
    unheard = [each for each in memory.unheard if each != prompts.without_preamble(turn.prompt)]
    cycle = Cycle(
        request,
        Run(turn.prompt, "request", turn.plan),
        options.max_rounds,
        reviewed=options.autopilot,
        person_approves_plans=options.plan_approval == "human",
    )
    conversation = None if turn.origin == "plan_accept" else memory.conversation
    known_checks = tuple(check for check in memory.checks if check.command in checks)
    return Progress(
        turn.id,
        turn.number,
        turn.goal_id,
        options,
        cycle,
        conversation,
        known_checks,
        missed=prompts.service_note(prompts.describe_unheard(unheard), *memory.rollbacks),
        unapproved_since=memory.unapproved_since,
        briefed=not memory.unheard,
        plan_mode=turn.plan,
    )
