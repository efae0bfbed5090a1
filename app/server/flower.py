"""Flower, with the token required on every path. Its own login leaves `/metrics` open."""

import base64
import gc
import hmac
import logging
import os
import socket
from contextlib import suppress
from typing import Any

from flower.app import Flower
from flower.options import default_options
from flower.urls import settings as flower_settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.web import RequestHandler

from app.server.celery_app import make_celery
from app.settings import Settings

REMEMBERED_TASKS = 5000


class AskForToken(RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.set_header("WWW-Authenticate", 'Basic realm="Any user name, and the token as the password"')
        self.finish()


def serve_flower(settings: Settings, listener: socket.socket) -> None:
    token = settings.effective_token.encode()

    class GuardedFlower(Flower):  # type: ignore[misc]
        def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
            if hmac.compare_digest(_offered_token(request.headers.get("Authorization", "")), token):
                return super().find_handler(request, **options)
            return self.get_handler_delegate(request, AskForToken)

    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"  # the guard above stands in for its login
    for chatty in ("flower.inspector", "tornado.access"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    default_options.max_tasks = REMEMBERED_TASKS
    default_options.enable_events = False  # the workers send them unasked
    default_options.read_only = True  # revoking a task would stop nothing: cancel is the way
    default_options.purge_offline_workers = 300
    flower = GuardedFlower(
        capp=make_celery(settings.effective_redis_url), options=default_options, **flower_settings
    )
    listener.setblocking(False)
    HTTPServer(flower).add_socket(listener)
    gc.freeze()
    with suppress(KeyboardInterrupt):
        flower.start()


def _offered_token(header: str) -> bytes:
    scheme, _, credentials = header.partition(" ")
    if scheme.lower() != "basic":
        return credentials.encode("latin-1")
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
