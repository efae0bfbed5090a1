"""What a client needs to find its bearings: the folders in use, and whether a request of its own arrived."""

from flask import Response
from flask_openapi import APIBlueprint
from pydantic import BaseModel, Field

from app.web import bodies, tags
from app.web.exchange import receipt_key, reply, service

api = APIBlueprint("overview", __name__, url_prefix="/v1", abp_tags=[tags.SERVICE])


class Workspaces(BaseModel):
    items: list[str]


class Arrival(BaseModel):
    arrived: bool
    id: str | None = Field(description="Of the session, turn or goal that the request created.")


@api.get("/workspaces", responses={200: Workspaces})
def list_workspaces(query: bodies.Paged) -> Response:
    """List the folders and git URLs of sessions, the last used first"""
    return reply(Workspaces(items=service().store.workspaces(query.limit)))


@api.get("/receipt", responses={200: Arrival})
def get_receipt(query: bodies.SentRequest) -> Response:
    """Ask whether a request with an Idempotency-Key was carried out, without repeating it"""
    found = service().store.receipt(receipt_key(query.path, query.key))
    return reply(Arrival(arrived=found is not None, id=(found and found.resource_id) or None))
