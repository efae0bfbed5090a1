"""Asks a model from any thread, over one event loop and connections that stay open."""

import asyncio
from collections.abc import Sequence
from concurrent import futures
from functools import cache
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING

from app.core.digest import Message
from app.core.failures import Stopped
from app.core.usage import Usage
from app.llm.endpoint import Endpoint
from app.loading import loading

if TYPE_CHECKING:
    from pydantic_ai.models import Model

STOP_POLL_S = 0.025

_starting = Lock()


def ask(endpoint: Endpoint, instructions: str, messages: Sequence[Message], stop: Event) -> tuple[str, Usage]:
    """The reply to the last message. Raises Outage, Fault or Stopped."""
    if stop.is_set():
        raise Stopped
    with _starting:
        loop = _loop()
    reply = asyncio.run_coroutine_threadsafe(_ask(endpoint, instructions, messages), loop)
    while not futures.wait([reply], STOP_POLL_S).done:
        if stop.is_set():
            reply.cancel()
            raise Stopped
    return reply.result()


async def _ask(endpoint: Endpoint, instructions: str, messages: Sequence[Message]) -> tuple[str, Usage]:
    # Imported on the loop's thread, so that the caller can stop during the seconds that it takes.
    model = _model(endpoint)
    from app.llm.models import complete

    return await complete(model, endpoint, instructions, messages)


@cache
def _model(endpoint: Endpoint) -> Model:
    with loading():
        from app.llm.models import connect

        return connect(endpoint)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="models", daemon=True).start()
    return loop
