"""The two websockets."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import structlog
from flask import Blueprint, Response, request
from flask_sock import Sock
from pydantic import ValidationError
from simple_websocket import ConnectionClosed, Server
from wsproto.events import TextMessage
from wsproto.utilities import LocalProtocolError

from app.core.failures import NotFound, Unavailable
from app.live.stream import seq_of
from app.store.records import Session
from app.supervisor.record.archive import frames_after
from app.web.bodies import After, ById
from app.web.exchange import hub, service
from app.web.hub import ALL_SESSIONS, Inbox
from app.web.problems import invalid_fields, problem

OPTIONS = {
    "subprotocols": ["v1"],
    "ping_interval": 25,
    "max_message_size": 4096,
    "cors_allowed_origins": "*",  # `check_handshake` has the rule
}
SEND_TIMEOUT_S = 10
FRAMES_A_WRITE = 32
IDLE_S = 5
RETRY_S = 0.25
GONE, FAILED, MISSED_FRAMES = 4404, 1011, 1013
HUNG_UP = (OSError, ConnectionClosed, LocalProtocolError)

blueprint = Blueprint("sockets", __name__, url_prefix="/v1")
sock = Sock()
log = structlog.get_logger()


class GuardedSocket:
    """Keeps a ping from landing inside a half-sent frame, and hangs up on a listener that stops reading."""

    def __init__(self, raw: socket.socket) -> None:
        self._raw, self._sending = raw, threading.Lock()
        raw.settimeout(SEND_TIMEOUT_S)

    def sendall(self, data: bytes) -> None:
        with self._sending:
            try:
                self._raw.sendall(data)
            except OSError:
                with suppress(OSError):
                    self._raw.shutdown(socket.SHUT_RDWR)
                raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._raw, name)


@blueprint.before_request
def check_handshake() -> Response | None:
    origin = request.origin
    if (
        origin
        and urlsplit(origin).netloc != request.host
        and origin not in service().settings.allowed_origins
    ):
        return problem(403, f"The Origin {origin} is not this service's own, nor in allowed_origins.")
    try:
        After.model_validate(request.args.to_dict())
    except ValidationError as error:
        return invalid_fields(error)
    if request.view_args:
        service().store.get(Session, ById(id=request.view_args["session_id"]).id)
    request.environ.pop("HTTP_SEC_WEBSOCKET_EXTENSIONS", None)  # compression costs 90 KB a listener
    request.environ["gunicorn.socket"] = GuardedSocket(request.environ["gunicorn.socket"])
    return None


@sock.route("/sessions/<session_id>/ws", bp=blueprint)
def follow_session(ws: Server, session_id: str) -> None:
    def follow(inbox: Inbox) -> None:
        sent, behind = After.model_validate(request.args.to_dict()).after, True
        for _ in _while_open(ws):
            if behind:
                try:
                    lines = frames_after(service(), session_id, sent)
                    behind = bool(lines)
                except Unavailable:
                    inbox.take(RETRY_S)
                    continue
            else:
                arrived = inbox.take(IDLE_S)
                lines = [line for line in arrived or () if seq_of(line) > sent]
                if arrived is None or (lines and seq_of(lines[-1]) != sent + len(lines)):
                    behind, lines = True, []
            send_frames(ws, lines)
            sent = seq_of(lines[-1]) if lines else sent

    _serve(ws, session_id, follow)


@sock.route("/ws", bp=blueprint)
def follow_all(ws: Server) -> None:
    def follow(inbox: Inbox) -> None:
        for _ in _while_open(ws):
            lines = inbox.take(IDLE_S)
            if lines is None:
                ws.close(MISSED_FRAMES, "Frames may have been missed. Reconnect, and reload.")
            send_frames(ws, lines or [])

    _serve(ws, ALL_SESSIONS, follow)


def send_frames(ws: Server, lines: list[str]) -> None:
    """One message for each frame, in few writes. With `ws.send`, a replay takes three times as long."""
    for start in range(0, len(lines), FRAMES_A_WRITE):
        ws.sock.sendall(
            b"".join(ws.ws.send(TextMessage(line)) for line in lines[start : start + FRAMES_A_WRITE])
        )


def _while_open(ws: Server) -> Iterator[None]:
    """Listeners have nothing to say, so what they send is thrown away now and then."""
    drained_at = time.monotonic()
    while ws.connected:
        yield
        if time.monotonic() - drained_at >= IDLE_S:
            while ws.receive(timeout=0) is not None:
                pass
            drained_at = time.monotonic()


def _serve(ws: Server, session_id: str, follow: Callable[[Inbox], None]) -> None:
    """No exception may escape: it would write an HTTP error into the socket."""
    with suppress(*HUNG_UP), hub().listen(session_id) as inbox:
        try:
            follow(inbox)
        except NotFound:
            ws.close(GONE, "The session was deleted.")
        except HUNG_UP:
            raise
        except Exception:
            log.exception("listener_failed", session_id=session_id)
            ws.close(FAILED, "The service failed.")
