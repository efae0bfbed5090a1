"""What `autopilot pr` needs from a worker: the session's work, its standing, and a commit message."""

import base64
import os
from collections.abc import Callable
from threading import Event, Timer
from urllib.parse import quote

import structlog
from pydantic import BaseModel, Field

from app.agents.interface import Question
from app.core.commits.message import (
    WRITER_INSTRUCTIONS,
    CommitMessage,
    Task,
    ask_writer,
    compose,
    split_message,
)
from app.core.digest import Message
from app.core.failures import Fault, Outage, Stopped
from app.core.goal import Goal
from app.core.review.sizing import ASSUMED_CONTEXT_TOKENS, Room
from app.core.usage import Usage
from app.store.records import Session, Turn
from app.store.store import NO_LIMIT
from app.supervisor.record.secrets import made_safe
from app.supervisor.record.standing import standing_turns, why_not_approved
from app.supervisor.record.tallying import count_usage
from app.supervisor.service import Service
from app.workspace.interface import FileSide

PATIENCE_S = 90
MOST_QUESTION_BYTES = 40_000

log = structlog.get_logger()


class SideView(BaseModel):
    mode: int
    content: str = Field(description="In Base64.")


class EditView(BaseModel):
    path: str = Field(description="From the workspace, percent-encoded.")
    before: SideView | None
    after: SideView | None


class Proposal(BaseModel):
    last_turn: int
    not_approved: str | None = Field(description="Why the work does not count as approved.")
    files: list[EditView] = Field(description="Empty for a clone, whose work is in its commits.")
    left_out: list[str] = Field(description="Ignored files and the like, percent-encoded.")
    report: str = Field(default="", description="The report, without what concerns only its owner.")


class Wording(BaseModel):
    subject: str
    body: str


def propose(service: Service, session: Session, after_turn: int) -> Proposal:
    work = service.workspace(session.id, session.options).outgoing(after_turn + 1)
    return Proposal(
        last_turn=session.last_turn,
        not_approved=why_not_approved(session, service.store.turns(session.id, NO_LIMIT)),
        files=[
            EditView(path=_quoted(it.path), before=_side(it.before), after=_side(it.after))
            for it in work.files
        ],
        left_out=list(map(_quoted, work.left_out)),
    )


def word(service: Service, session: Session, after_turn: int) -> Wording:
    """The reviewer writes it. If there is none, or it fails, the message is made without a model."""
    workspace, safe = service.workspace(session.id, session.options), made_safe(session.options)

    def ask_reviewer() -> CommitMessage | None:
        adviser = service.roster.adviser(session.options.reviewer, workspace)
        room = Room.of(adviser.context_tokens(stop) or ASSUMED_CONTEXT_TOKENS).for_question(
            len(WRITER_INSTRUCTIONS)
        )
        question = safe(ask_writer(tasks, files, history, min(room, MOST_QUESTION_BYTES)))
        reply = adviser.ask(Question(WRITER_INSTRUCTIONS, [Message("user", question)]), spent.append, stop)
        return split_message(safe(reply.text))[1]

    turns = [
        each for each in standing_turns(service.store.turns(session.id, NO_LIMIT)) if each.number > after_turn
    ]
    tasks = [task for turn in _that_worked(turns) for task in _tasks(service, turn, safe)]
    files = workspace.file_changes(after_turn + 1, {})
    history, stop = workspace.commit_log([each.path for each in files]), Event()
    spent: list[Usage] = []
    message, timer = None, Timer(PATIENCE_S, stop.set)
    timer.start()
    try:
        message = ask_reviewer() if session.options.autopilot else None
    except (Fault, Outage, Stopped) as failure:
        log.warning("commit_message_not_written", session_id=session.id, why=safe(str(failure)))
    finally:
        timer.cancel()
    if spent:
        with service.store.transaction(session.id) as tx:
            count_usage(tx, sum(spent, Usage()))
    message = message or compose(tasks, files, history)
    return Wording(subject=message.subject, body=message.body)


def _that_worked(turns: list[Turn]) -> list[Turn]:
    """With those that stopped to ask: the next turn's prompt is only the answer."""
    last = max((each.number for each in turns if each.files_changed), default=0)
    return [each for each in turns if each.number <= last and (each.files_changed or each.outcome == "human")]


def _tasks(service: Service, turn: Turn, safe: Callable[[str], str]) -> list[Task]:
    """A subgoal comes after the goal that it is a part of."""
    own = Task(safe(turn.request or turn.prompt), turn.summary or "")
    if not (turn.goal_id and (turn.is_goals_own or turn.origin == "landing")):
        return [own]
    intent = safe(service.store.get(Goal, turn.goal_id).intent)
    return [Task(intent, own.account)] if turn.is_goals_own else [Task(intent, ""), own]


def _quoted(path: str) -> str:
    return quote(os.fsencode(path))


def _side(side: FileSide | None) -> SideView | None:
    return SideView(mode=side.mode, content=base64.b64encode(side.content).decode()) if side else None
