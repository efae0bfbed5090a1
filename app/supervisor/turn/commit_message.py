"""The message of the commit that ends a turn in a clone."""

from dataclasses import replace

from app.core.commits.message import Task
from app.core.cycle import Finish
from app.core.outcomes import SETTLED, objection
from app.core.prompts import paragraphs
from app.store.records import Session, Turn
from app.supervisor.record.wording import message_for
from app.supervisor.turn.running import RunningTurn


def commit_message(turn: RunningTurn, finish: Finish) -> str:
    """The reviewer's, if its approval came with one. Work that fell short says so in its subject."""
    state = turn.state
    message = state.review.commit_message or message_for(turn.workspace, state.number, _task(turn))
    is_obstructed = state.work.evidence.blocks_approval
    if is_obstructed or finish.outcome not in SETTLED:
        message = replace(message, subject=f"WIP: {message.subject}")
    why = objection(finish.outcome, is_obstructed)
    return (message.not_approved(why) if why else message).text


def _task(turn: RunningTurn) -> Task:
    store, account = turn.service.store, turn.state.agent.summary
    record, session = store.get(Turn, turn.state.id), store.get(Session, turn.lease.session_id)
    request = record.request or record.prompt
    if record.is_goals_own and (goal := turn.goal()):
        # A goal's later turns would else all have the same subject.
        request = paragraphs(account if record.origin == "continuation" else "", goal.intent)
    elif (
        session.memory.unfinished and session.tally and session.tally.turn_id != session.tally.working_turn_id
    ):
        request = paragraphs(session.memory.unfinished[0], request)  # that turn asked, and this one answers
    return Task(turn.safe(request), account)
