"""What the routes share: the service, reading a request, and writing a reply."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import flask
from flask import Response, current_app, request
from pydantic import BaseModel
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from app.core.failures import Invalid
from app.store.records import Receipt
from app.supervisor.service import Service
from app.web.hub import Hub


class Page[Item: BaseModel](BaseModel):
    items: list[Item]
    next: str | None


class JsonRequest(flask.Request):
    def get_json(self, *_: Any, **__: Any) -> Any:
        """Every body is JSON, whatever its label, and a broken one is an error, not a missing one."""
        raw = self.get_data()
        if len(raw) == self.max_content_length and self.content_length is None:
            raise RequestEntityTooLarge  # a chunked body is cut off at the limit without a word
        try:
            body = json.loads(raw or b"{}")
        except RecursionError:
            raise BadRequest("The body is nested too deeply.") from None
        except ValueError as error:
            raise BadRequest(f"The body is not JSON: {error}") from None
        if not isinstance(body, dict):
            raise Invalid("must be a JSON object.", "body")
        return body


def service() -> Service:
    found: Service = current_app.extensions["service"]
    return found


def hub() -> Hub:
    found: Hub = current_app.extensions["hub"]
    return found


def receipt() -> Receipt | None:
    if not (key := request.headers.get("Idempotency-Key")):
        return None
    body = json.dumps(request.get_json(), sort_keys=True)
    return Receipt(receipt_key(request.path, key), hashlib.sha256(body.encode()).hexdigest())


def receipt_key(path: str, idempotency_key: str) -> str:
    return hashlib.sha256(f"{path} {idempotency_key}".encode()).hexdigest()


def reply(view: BaseModel, status: int = 200) -> Response:
    return Response(view.model_dump_json(by_alias=True), status, mimetype="application/json")


def page[Row](
    rows: Sequence[Row], limit: int, view: Callable[[Row], BaseModel], cursor: Callable[[Row], object]
) -> Response:
    """`rows` were fetched with one to spare, which tells whether there are more."""
    items = [view(row).model_dump_json(by_alias=True) for row in rows[:limit]]
    return json_page(items, cursor(rows[limit - 1]) if len(rows) > limit else None)


def json_page(items: Sequence[str], cursor: object) -> Response:
    following = json.dumps(None if cursor is None else str(cursor))
    return Response(f'{{"items":[{",".join(items)}],"next":{following}}}', mimetype="application/json")
