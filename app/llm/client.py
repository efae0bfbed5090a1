"""Asks a model from any thread, over one event loop and connections that stay open."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from concurrent import futures
from contextlib import suppress
from functools import cache
from threading import Event, Lock, Thread
from typing import Any

lazy from pydantic_ai.models import Model

from app.core.digest import Message
from app.core.failures import Stopped
from app.core.usage import Usage
from app.llm.endpoint import Endpoint
from app.llm.tool_use import Toolbox
from app.loading import loading
lazy from app.llm.answering import Answering
lazy from app.llm.models import connect

STOP_POLL_S = 0.025


_starting = Lock()


def ask(
    endpoint: Endpoint,
    instructions: str,
    messages: Sequence[Message],
    spend: Callable[[Usage], None],
    stop: Event,
    toolbox: Toolbox | None = None,
) -> str:
    """The reply to the last message. Raises Outage, Fault or Stopped, having told `spend` all the same."""
    spent: list[Usage] = []

    async def answer() -> str:
        model = _model(endpoint)
        return await Answering(model, endpoint, toolbox, spent.append).answer(instructions, messages)

    try:
        return _on_the_loop(answer, stop)
    finally:
        if spent:
            spend(sum(spent, Usage()))


def warm_up(endpoint: Endpoint) -> None:
    """Loading the model's library takes seconds, once. A failure shows again when the model is asked."""

    def load() -> None:
        with suppress(Exception):
            _model(endpoint)

    with _starting:
        _loop().call_soon_threadsafe(load)


def context_tokens(endpoint: Endpoint, stop: Event) -> int | None:
    """As the model's table gives it, or else the price library."""

    async def look_up() -> int | None:
        return _model(endpoint).context_window

    return endpoint.context_tokens or _on_the_loop(look_up, stop)


def _on_the_loop[Result](work: Callable[[], Coroutine[Any, Any, Result]], stop: Event) -> Result:
    if stop.is_set():
        raise Stopped
    with _starting:
        loop = _loop()
    result = asyncio.run_coroutine_threadsafe(work(), loop)
    while not futures.wait([result], STOP_POLL_S).done:
        if stop.is_set():
            result.cancel()
            raise Stopped
    return result.result()


@cache
def _model(endpoint: Endpoint) -> Model:
    """Called on the loop's thread, so that the caller can stop during the seconds that the import takes."""
    with loading():
        return connect(endpoint, raw_text=True)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="models", daemon=True).start()
    return loop
