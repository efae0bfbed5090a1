"""The REST API, on urllib: importing httpx would slow every command down."""

import json
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from http.client import HTTPException, HTTPMessage
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from app.build import BUILD_HEADER, build_id
from app.cli.client.address import URL_SOURCE, is_loopback, launched_service, local_service, named_url
from app.core.failures import Fault
from app.home import Home
from app.settings import Settings, load_settings
lazy from app.cli.client.background import start_service

Json = dict[str, Any]

PATIENCE_S = 30
RETRY_S = 0.25
REPLY_TIMEOUT_S = 300  # a diff or rollback of a large workspace is slow
PASSING_STATUSES = (502, 503, 504)
NOT_RUNNING = "The service is not running. `autopilot start` starts it in the background."
NOT_STARTED = f"{URL_SOURCE} names that address. `autopilot start` starts this machine's service."
OUTDATED = (
    "The running service is from another version of Autopilot than this command. "
    "Restart it: autopilot down && autopilot start"
)
OUTDATED_ELSEWHERE = (
    "The service at {url} is from another version of Autopilot than this command. "
    "Install the same version for both, and restart the service."
)


class Answer(NamedTuple):
    status: int
    content: bytes
    headers: HTTPMessage


class ServiceDown(Fault):
    """No answer now. There may be one later."""


class Refused(Fault):
    """The service answered with a problem."""

    def __init__(self, detail: str, errors: Sequence[Json] = ()) -> None:
        super().__init__(detail)
        self.by_field: dict[str, str] = {each["field"]: each["message"] for each in errors}


class Api:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.home = settings, Home(settings.home)
        self._answered = False

    @classmethod
    def connect(cls, start: bool = False) -> Api:
        settings = load_settings()
        if start and not settings.url and not local_service(settings):
            start_service(settings)
        return cls(settings)

    def url(self) -> str:
        """Found anew for each request: after a restart, the old port may be another program's."""
        settings = self.settings
        if settings.url:
            url = named_url(settings.url)
        elif service := local_service(settings):
            url = service.url
        else:
            raise ServiceDown(NOT_RUNNING)
        if not self._answered:
            self._require_our_build(url)
        return url

    def token(self) -> str:
        if not (self.settings.token or self.home.token_file.exists()):
            raise Fault("There is no token for this service. Set AUTOPILOT_TOKEN.")
        token = self.settings.effective_token
        if not (token.isascii() and token.isprintable()):
            raise Fault("The token holds a character that no token has. Copy it again.")
        return token

    def readiness(self) -> Json:
        return self._readiness(self.url())[0]

    def get(self, path: str, **query: object) -> Json:
        return self.call("GET", path, query=query)

    def post(self, path: str, **body: object) -> Json:
        return self.call("POST", path, body)

    def items(self, path: str, **query: object) -> Iterator[Json]:
        while True:
            page = self.get(path, **query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def first(self, path: str, **query: object) -> Json | None:
        return next(self.items(path, limit=1, **query), None)

    def call(self, method: str, path: str, body: Json | None = None, query: Json | None = None) -> Json:
        reply: Json = json.loads(self.fetch(method, path, body, query) or b"{}")
        return reply

    def fetch(self, method: str, path: str, body: Json | None = None, query: Json | None = None) -> bytes:
        """Rides out a restart, once the service has been seen. The key makes a repeat harmless."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"/v1{path}?{urlencode(given, doseq=True, errors='replace')}"
        headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        data = None if body is None else json.dumps(body).encode()
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                request = Request(self.url() + target, data, headers, method=method)
                request.add_unredirected_header("Authorization", f"Bearer {self.token()}")
                self._answered = True
                return _content(_exchange(request, REPLY_TIMEOUT_S))
            except ServiceDown:
                if not self._answered or time.monotonic() > deadline:
                    raise
                time.sleep(RETRY_S)

    def _require_our_build(self, url: str) -> None:
        """Before anything is asked of it: another build's replies would be misread."""
        launched = launched_service(self.home)
        # The launcher's word counts, since it may have restarted only the web process on newer code.
        if launched and launched.url == url:
            if launched.build != build_id():
                raise Fault(OUTDATED)
        elif self._readiness(url)[1] != build_id():
            raise Fault(OUTDATED_ELSEWHERE.format(url=url))

    def _readiness(self, url: str) -> tuple[Json, str | None]:
        """Its parts and its build. Needs no token, so it also keeps the token from a mistyped address."""
        try:
            status, content, headers = _exchange(Request(f"{url}/readyz"), 10)
        except ServiceDown as down:
            if not self.settings.url:
                raise
            raise ServiceDown(f"{down}\n{NOT_STARTED}") from None
        with suppress(ValueError):
            if isinstance(parts := json.loads(content), dict) and {"database", "workers"} <= parts.keys():
                return parts, headers[BUILD_HEADER]
        raise ServiceDown(f"What answers at {url} (HTTP {status}) is not Autopilot. Check AUTOPILOT_URL.")


def _exchange(request: Request, timeout_s: float) -> Answer:
    origin = f"{request.type}://{request.host}"
    opener = build_opener(ProxyHandler({} if is_loopback(origin) else None))
    try:
        try:
            response = opener.open(request, timeout=timeout_s)
        except HTTPError as refusal:
            response = refusal
        with response:
            return Answer(response.status, response.read(), response.headers)
    except (OSError, HTTPException) as error:
        raise ServiceDown(
            f"Cannot reach the service at {origin}: {getattr(error, 'reason', error)}"
        ) from None


def _content(answer: Answer) -> bytes:
    status, content, _ = answer
    if status < 300:
        return content
    if status == 401:
        raise Refused("The service refused the token. Set AUTOPILOT_TOKEN to the one that it started with.")
    try:
        problem = json.loads(content)
        detail, errors = problem["detail"], problem.get("errors") or ()
    except ValueError, KeyError, TypeError:
        detail, errors = f"The service answered with HTTP {status}.", ()
    raise ServiceDown(detail) if status in PASSING_STATUSES else Refused(detail, errors)
