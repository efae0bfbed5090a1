"""Claude Code's hooks, which may want a person to be asked. Its request then looks like any other."""

import asyncio
import re
from contextlib import suppress
from typing import Any

WAIT_S = 5  # the news of a hook's answer may trail the request that it caused
_ASKS = re.compile(r'"permissionDecision"\s*:\s*"ask"')


class Hooks:
    def __init__(self) -> None:
        self._running: set[str] = set()
        self._answered = asyncio.Event()
        self._asked = False

    def take(self, message: Any) -> None:
        match message:
            case {"subtype": "hook_started", "hook_event": "PreToolUse", "hook_id": str(hook)}:
                self._running.add(hook)
            case {"subtype": "hook_response", "hook_event": "PreToolUse", "hook_id": str(hook)}:
                self._running.discard(hook)
                self._asked |= bool(_ASKS.search(f"{message.get('stdout')} {message.get('output')}"))
                self._answered.set()

    async def want_a_person(self) -> bool:
        """For any of the open tool calls: a hook's answer does not say which."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_S):
                while self._running:
                    self._answered.clear()
                    await self._answered.wait()
        return self._asked

    def calls_ended(self) -> None:
        self._asked = False
