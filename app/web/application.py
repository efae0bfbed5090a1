"""The Flask application: its routes, and the guard in front of them."""

import hmac
from importlib.metadata import version
from urllib.parse import unquote_to_bytes

from flask import Response, request
from flask_openapi import OpenAPI

from app.supervisor.service import Service
from app.web import (
    goal_routes,
    monitoring,
    overview_routes,
    pages,
    problems,
    prune_routes,
    session_routes,
    sockets,
    tags,
    turn_routes,
)
from app.web.exchange import JsonRequest
from app.web.hub import Hub

PUBLIC_ENDPOINTS = ("pages.", "monitoring.healthz", "monitoring.readyz", "openapi_document")
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
PROBLEM_REPLY = {
    "description": "An RFC 9457 problem",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


def create_app(service: Service) -> OpenAPI:
    app = OpenAPI(
        __name__,
        info={"title": "Autopilot", "version": version("autopilot"), "description": tags.INTRODUCTION},
        security_schemes={"token": {"type": "http", "scheme": "bearer"}},
        openapi_extensions={"security": [{"token": []}], "openapi": "3.1.0"},
        validation_error_model=problems.Problem,
        validation_error_callback=problems.invalid_fields,
        doc_ui=False,
        static_folder=None,
    )
    app.request_class = JsonRequest
    app.config.update(MAX_CONTENT_LENGTH=service.settings.max_body_bytes, SOCK_SERVER_OPTIONS=sockets.OPTIONS)
    app.extensions.update(service=service, hub=Hub(service.redis))
    for routes in (session_routes, turn_routes, goal_routes, overview_routes, prune_routes):
        app.register_api(routes.api)
    for part in (sockets, monitoring, pages):
        app.register_blueprint(part.blueprint)
    app.register_error_handler(Exception, problems.from_exception)
    token = service.settings.effective_token.encode()

    @app.before_request
    def require_token() -> Response | None:
        if (request.endpoint or "").startswith(PUBLIC_ENDPOINTS) or hmac.compare_digest(
            _offered_token(), token
        ):
            return None
        return problems.problem(401, "Send the service's token as `Authorization: Bearer TOKEN`.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.extend(SECURITY_HEADERS)
        return response

    @app.route("/openapi.json")
    def openapi_document() -> dict[str, object]:
        for operations in app.api_doc["paths"].values():
            for operation in operations.values():
                operation["responses"].update({"422": PROBLEM_REPLY, "default": PROBLEM_REPLY})
        return app.api_doc

    return app


def _offered_token() -> bytes:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        protocols = (each.strip() for each in request.headers.get("Sec-WebSocket-Protocol", "").split(","))
        token = next((each.removeprefix("bearer.") for each in protocols if each.startswith("bearer.")), "")
        return unquote_to_bytes(token)  # a subprotocol cannot hold "=" or "/"
    return token.strip().encode("latin-1")
