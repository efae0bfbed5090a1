"""Sessions, and what is read from them or done to them as a whole."""

from contextlib import suppress

from flask import Response
from flask_openapi import APIBlueprint
from pydantic import Field

from app.core.failures import Unavailable
from app.core.options import RESETTABLE
from app.live.stream import seq_of
from app.store.listing import SessionSelection
from app.store.records import Session
from app.supervisor.commands import sessions, turns, workspace_jobs
from app.supervisor.commands.proposals import Proposal, Wording
from app.supervisor.record.archive import frames_after
from app.supervisor.record.outbox import relay
from app.supervisor.record.views import SessionView, TurnView
from app.supervisor.report.facts import gather
from app.supervisor.report.report import render
from app.web import bodies, tags
from app.web.bodies import ById
from app.web.exchange import Page, json_page, receipt, reply, service
from app.web.frame_schema import AnyFrame

api = APIBlueprint("sessions", __name__, url_prefix="/v1/sessions", abp_tags=[tags.SESSIONS])

REPORT_REPLY = {"description": "Markdown", "content": {"text/markdown": {"schema": {"type": "string"}}}}
PATCH_REPLY = {"description": "A patch", "content": {"text/x-diff": {"schema": {"type": "string"}}}}


class SessionPage(Page[SessionView]):
    total: int | None = Field(description="Only with `count`.", exclude_if=lambda total: total is None)


@api.post("", responses={201: SessionView})
def create_session(body: bodies.NewSession) -> Response:
    """Create a session"""
    return _session(sessions.create_session(service(), receipt(), **body.given()), 201)


@api.get("", responses={200: SessionPage})
def list_sessions(query: bodies.SessionFilter) -> Response:
    """List sessions, newest first"""
    store, metadata = service().store, dict(pair.split("=", 1) for pair in query.metadata)
    which = SessionSelection(
        query.id_prefix,
        query.status,
        query.stage,
        query.workspace,
        metadata,
        query.search,
        query.parent_id,
        query.top_level,
    )
    found = store.sessions(which, query.limit + 1, query.before)
    shown = found[: query.limit]
    plans = store.pending_plans(shown)
    return reply(
        SessionPage(
            items=[SessionView.of(each, plans.get(each.id)) for each in shown],
            next="{!r}_{}".format(*which.position_of(shown[-1])) if len(found) > len(shown) else None,
            total=store.count_sessions(which) if query.count else None,
        )
    )


@api.get("/<id>", responses={200: SessionView})
def get_session(path: ById) -> Response:
    """Read a session"""
    return _session(service().store.get(Session, path.id))


@api.patch("/<id>", responses={200: SessionView})
def change_session(path: ById, body: bodies.SessionChanges) -> Response:
    """Change a session's options, from its next turn on"""
    return _session(sessions.change_session(service(), path.id, **body.given(*RESETTABLE)))


@api.delete("/<id>", responses={204: None})
def delete_session(path: ById, query: bodies.Force) -> Response:
    """Delete a session with its turns, frames, snapshots and clone"""
    workspace_jobs.delete_session(service(), path.id, query.force)
    return Response(status=204)


@api.post("/<id>/cancel", responses={202: SessionView})
def cancel(path: ById) -> Response:
    """Stop the running turn, drop the queued ones and pause the goal"""
    return _session(turns.cancel(service(), path.id), 202)


@api.post("/<id>/dismiss", responses={200: SessionView})
def dismiss(path: ById, body: bodies.Dismissal) -> Response:
    """Dismiss a question or a failure, unless the session has gone on since"""
    return _session(turns.cancel(service(), path.id, dismissing_turn=body.last_turn))


@api.get("/<id>/frames", responses={200: Page[AnyFrame]})
def list_frames(path: ById, query: bodies.FrameFilter) -> Response:
    """List frames in order"""
    session = service().store.get(Session, path.id)
    if session.outbox:  # whoever has just seen a change in the record must find its frames
        with suppress(Unavailable):
            relay(service(), session)
    lines: list[str] = []
    after = query.after if query.cursor is None else query.cursor
    while len(lines) <= query.limit and (more := frames_after(service(), path.id, after, query.limit + 1)):
        lines, after = lines + more, seq_of(more[-1])
    return json_page(
        lines[: query.limit], seq_of(lines[query.limit - 1]) if len(lines) > query.limit else None
    )


@api.get("/<id>/report", responses={200: REPORT_REPLY})
def get_report(path: ById) -> Response:
    """Get what was proven, and what to look at"""
    return Response(render(gather(service().store, path.id)), mimetype="text/markdown")


@api.get("/<id>/diff", responses={200: PATCH_REPLY})
def get_diff(path: ById, query: bodies.DiffFilter) -> Response:
    """Get the patch of one turn, or of the whole session"""
    return Response(workspace_jobs.diff(service(), path.id, query.turn_id), mimetype="text/x-diff")


@api.get("/<id>/proposal", responses={200: Proposal})
def get_proposal(path: ById, query: bodies.LaterWork) -> Response:
    """Get what a pull request needs: the changed files, whether they are approved, and the report"""
    found = workspace_jobs.proposal(service(), path.id, query.after_turn)
    found.report = render(gather(service().store, path.id), for_others=True)
    return reply(found)


@api.post("/<id>/commit-message", responses={200: Wording})
def write_commit_message(path: ById, body: bodies.CommitMessageRequest) -> Response:
    """Have a commit message written for the session's work"""
    return reply(workspace_jobs.commit_message(service(), path.id, body.after_turn))


@api.post("/<id>/rollback", responses={202: TurnView})
def roll_back(path: ById, body: bodies.Rollback) -> Response:
    """Revert a turn and all later ones. The reply is a new turn, which can be rolled back too"""
    turn = workspace_jobs.roll_back(service(), path.id, body.turn_id, body.conflicts, receipt())
    return reply(TurnView.model_validate(turn), 202)


def _session(session: Session, status: int = 200) -> Response:
    return reply(SessionView.of(session, service().store.pending_plans([session]).get(session.id)), status)
