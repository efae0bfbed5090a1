"""JSON lines to and from an agent. The SDK's own transport has no bound on a line, and skips garbage."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from app.agents.process import LONGEST_LINE, AgentProcess
from app.agents.report import Report
from app.core.failures import Fault

MOST_STRAY_LINES = 200  # in a row: a banner or a stray log line does no harm


class LineTransport:
    def __init__(self, process: AgentProcess, report: Report) -> None:
        self.last_result: Any = None  # whole: the SDK's models drop a prompt's `usage`
        self.stray = ""  # the last line, if it was no message
        self._process = process
        self._report = report

    async def send(self, message: dict[str, Any]) -> None:
        self._process.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        await asyncio.sleep(0)  # the last message is handled before the next is read
        agent = f"The agent {self._process.name!r}"
        for _ in range(MOST_STRAY_LINES):
            try:
                line = await self._process.stdout.readline()
            except ValueError:
                self._process.fail(Fault(f"{agent} printed a line of more than {LONGEST_LINE >> 20} MiB."))
                return None
            if not line:
                return None
            if message := _message(line):
                self._process.heard()
                self.last_result = message.get("result", self.last_result)
                self.stray = ""
                return message
            self.stray = self._report.safe(line.decode(errors="replace").strip(), 200) or self.stray
        self._process.fail(Fault(f"{agent} {self.describe_stray()}"))
        return None

    def describe_stray(self) -> str:
        return (
            f"printed text that is not the Agent Client Protocol: {self.stray!r}. "
            'If it is a plain command, set kind = "command".'
        )

    async def close(self) -> None:
        self._process.close_stdin()


def _message(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        match message := json.loads(line):
            case {"method": str(method)} if method.startswith("qwen/"):  # the SDK would log each as an error
                return {**message, "method": f"_{method}"}  # as the protocol marks an extension
            case {"method": str()} | {"id": _, "result": _} | {"id": _, "error": dict()}:
                return dict(message)
    return None
