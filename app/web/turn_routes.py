"""Turns, and the plan decisions that queue them."""

import time

from flask import Response
from flask_openapi import APIBlueprint
from pydantic import BaseModel

from app.live.stream import is_overview
from app.store.records import Session, Turn
from app.supervisor.commands import turns
from app.supervisor.record.views import TurnView
from app.web import bodies, tags
from app.web.bodies import ById
from app.web.exchange import Page, hub, page, receipt, reply, service

api = APIBlueprint("turns", __name__, url_prefix="/v1", abp_tags=[tags.TURNS])

LOOK_AGAIN_S = 5


class Decided(BaseModel):
    turn_id: str | None
    turn: TurnView | None


@api.post("/sessions/<id>/turns", responses={202: TurnView})
def submit_turn(path: ById, body: bodies.NewTurn) -> Response:
    """Queue a turn"""
    turn = turns.submit_turn(service(), path.id, body.prompt, bool(body.plan), receipt())
    return reply(TurnView.model_validate(turn), 202)


@api.get("/sessions/<id>/turns", responses={200: Page[TurnView]})
def list_turns(path: ById, query: bodies.TurnFilter) -> Response:
    """List a session's turns"""
    store = service().store
    found = store.turns(
        store.get(Session, path.id).id, query.limit + 1, query.cursor, query.order == "newest"
    )
    return page(found, query.limit, TurnView.model_validate, lambda each: each.number)


@api.get("/turns/<id>", responses={200: TurnView})
def get_turn(path: ById, query: bodies.Patience) -> Response:
    """Read a turn, or wait for it to finish"""
    store, deadline = service().store, time.monotonic() + query.wait
    turn = store.get(Turn, path.id)
    if query.wait and turn.status != "finished":
        with hub().listen(turn.session_id) as inbox:
            turn = store.get(Turn, path.id)
            while turn.status != "finished" and (left := deadline - time.monotonic()) > 0:
                lines = inbox.take(min(left, LOOK_AGAIN_S))
                if not lines or any(map(is_overview, lines)):
                    turn = store.get(Turn, path.id)
    return reply(TurnView.model_validate(turn))


@api.post("/sessions/<id>/plan/accept", responses={202: Decided})
def accept_plan(path: ById, body: bodies.PlanDecision) -> Response:
    """Accept the pending plan, and queue a turn that implements it"""
    return _decide(path, body, accept=True)


@api.post("/sessions/<id>/plan/reject", responses={202: Decided})
def reject_plan(path: ById, body: bodies.PlanDecision) -> Response:
    """Reject the pending plan. Feedback queues a turn that revises it"""
    return _decide(path, body, accept=False)


def _decide(path: ById, body: bodies.PlanDecision, accept: bool) -> Response:
    turn = turns.decide_plan(service(), path.id, body.generation, accept, body.feedback or "", receipt())
    view = TurnView.model_validate(turn) if turn else None
    return reply(Decided(turn_id=view.id if view else None, turn=view), 202)
