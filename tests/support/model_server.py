"""A scripted model on loopback. It speaks OpenAI chat completions, OpenAI Responses and Anthropic messages.

    def script(request: Request):
        if request.last.role == "tool":
            return "Done."
        return ["I will write it.", Call("write_file", path="a.txt", content="hi")]

    with ModelServer(script) as server:
        server.url       # for ANTHROPIC_BASE_URL
        server.base_url  # the same with /v1: for OPENAI_BASE_URL, or a [models.NAME] table
        server.requests  # every Request so far

A script returns a text, a `Call`, a list of those, an `Answer` (to choose the usage), a `Failure` (an HTTP
error) or `HANG` (no reply until the client leaves). Each request has its own thread, so a script may also
block. `in_order(...)` makes a script from a list of replies, and `server.script` may be replaced at any time.
If a script raises, the client gets a 400 and the error is raised again on leaving the `with` block.

Standard library only.
"""

import json
import select
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.support.model_wires import WIRES, Answer, Call, Message, Request

__all__ = ["HANG", "Answer", "Call", "Failure", "Message", "ModelServer", "Request", "in_order"]

HANG = object()
ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}

Script = Callable[[Request], Any]


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    code: str | None = None  # the provider's own code, such as "insufficient_quota"
    details: dict[str, Any] = field(default_factory=dict)  # more members of the error object

    def body(self) -> dict[str, Any]:
        kind = ERROR_TYPES.get(self.status, "api_error" if self.status >= 500 else "invalid_request_error")
        error = {"type": kind, "message": self.message, "code": self.code, **self.details}
        return {"type": "error", "error": error}


def in_order(*replies: Any) -> Script:
    """One reply for each request, and the last for ever after. A callable is called with the request."""
    remaining = list(replies)
    lock = threading.Lock()

    def script(request: Request) -> Any:
        with lock:
            reply = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return reply(request) if callable(reply) else reply

    return script


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, script: Script = lambda request: "", port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.base_url = f"{self.url}/v1"
        self.requests: list[Request] = []
        self.other_wires: Failure | None = None  # the answer to a format that it does not speak
        self.connections = 0
        self.errors: list[Exception] = []
        self.closing = threading.Event()
        self.arrival = threading.Condition()

    def __enter__(self) -> ModelServer:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]

    def wait_for(
        self, wanted: Callable[[Request], Any] = lambda request: True, timeout: float = 60
    ) -> Request:
        """The first request, past or future, that `wanted` accepts."""
        with self.arrival:
            found = self.arrival.wait_for(lambda: next(filter(wanted, self.requests), None), timeout)
        if found is None:
            raise TimeoutError(f"none of the {len(self.requests)} requests to the model was the one wanted")
        return found

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections += 1
        super().process_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients are killed on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send_json(404, Failure(404, f"no such path: {self.path}").body())

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        wire = WIRES.get(self.path.partition("?")[0].rpartition("/")[2])
        if wire is None and self.server.other_wires:
            return self._send_json(self.server.other_wires.status, self.server.other_wires.body())
        if wire is None or len(raw) < length:
            return self.do_GET()
        body = json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(wire.name, body.get("model", ""), *wire.read(body), body, raw, headers)
        reply = self._ask_script(request)
        if reply is HANG:
            return self._hang()
        if isinstance(reply, Failure):
            return self._send_json(reply.status, reply.body(), reply.headers)
        answer = Answer.of(reply)
        if not body.get("stream"):
            return self._send_json(200, wire.whole(request.model, answer))
        return self._send(200, "text/event-stream", "".join(wire.stream(request.model, answer)), {})

    def _ask_script(self, request: Request) -> Any:
        with self.server.arrival:
            self.server.requests.append(request)
            self.server.arrival.notify_all()
        try:
            return self.server.script(request)
        except Exception as error:
            self.server.errors.append(error)
            return Failure(400, f"the script raised {error!r}")

    def _hang(self) -> None:
        self.close_connection = True
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        while not self.server.closing.is_set() and not poller.poll(50):
            pass

    def _send_json(self, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
        self._send(status, "application/json", json.dumps(body), headers or {})

    def _send(self, status: int, content_type: str, text: str, headers: dict[str, str]) -> None:
        content = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
