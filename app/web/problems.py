"""Errors as RFC 9457 problems."""

from http import HTTPStatus
from typing import Any

import structlog
from flask import Response, request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from app.core.failures import Conflict, Invalid, NotFound, OverLimit, Refusal, Unavailable
from app.core.text import clean

MEDIA_TYPE = "application/problem+json"
STATUS = {Invalid: 422, NotFound: 404, Conflict: 409, OverLimit: 429, Unavailable: 503}

log = structlog.get_logger()


class FieldError(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []


def problem(status: int, detail: str, errors: list[FieldError] | None = None) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=clean(detail), errors=errors or [])
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def invalid_fields(error: ValidationError) -> Response:
    """Names the fields and the causes. The input stays out: it may be a secret."""
    causes = error.errors(include_input=False, include_url=False)[:20]
    return _about_fields(422, [(".".join(map(str, each["loc"])), each["msg"]) for each in causes])


def from_exception(error: Exception) -> Any:
    if isinstance(error, Refusal):
        status = STATUS[type(error)]
        return (
            _about_fields(status, [(error.field, str(error))]) if error.field else problem(status, str(error))
        )
    if isinstance(error, RequestEntityTooLarge):
        return problem(
            413, f"The body is over the limit of {request.max_content_length} bytes (max_body_bytes)."
        )
    if isinstance(error, HTTPException):
        response = problem(error.code or 500, error.description or "")
        response.headers.extend((name, value) for name, value in error.get_headers() if name == "Allow")
        return response
    log.error("request_failed", path=request.path, exc_info=error)
    return problem(500, "The service failed. Its log has the details.")


def _about_fields(status: int, causes: list[tuple[str, str]]) -> Response:
    errors = [
        FieldError(field=clean(field[:200]) or "body", message=clean(message.removeprefix("Value error, ")))
        for field, message in causes
    ]
    return problem(status, "; ".join(f"{each.field}: {each.message}" for each in errors), errors)
