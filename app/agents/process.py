"""An agent's running process tree: its pipes, its deadlines and the stop event."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from signal import SIGKILL
from threading import Event
from typing import Any

from app.agents.leftovers import running_jobs
from app.core.failures import Fault, Stopped
from app.processes.tree import ProcessTree
from app.settings import Settings

POLL_S = 0.04
CANCEL_GRACE_S = 0.12
DRAIN_S = 0.5  # a child that outlives the agent may hold its pipes open for ever
LONGEST_LINE = 16 * 1024 * 1024
STDERR_KEPT = 16 * 1024


def supervise[Result](
    name: str,
    tree: ProcessTree,
    settings: Settings,
    stop: Event,
    work: Callable[[AgentProcess], Coroutine[Any, Any, Result]],
) -> Result:
    """Raises Stopped, or Fault when a deadline passes. Whoever spawned the tree kills it."""

    async def in_own_loop() -> Result:
        return await AgentProcess(name, tree, settings, stop).attend(work)

    return asyncio.run(in_own_loop())


class AgentProcess:
    def __init__(self, name: str, tree: ProcessTree, settings: Settings, stop: Event) -> None:
        self.name = name
        self.stdout = asyncio.StreamReader(LONGEST_LINE)
        self.on_stop: Callable[[], Awaitable[None]] | None = None  # asks the agent to stop by itself
        self.stderr_is_life = False  # whether writing there counts against the silence limit
        self._tree = tree
        self._settings = settings
        self._stop = stop
        self._stderr = _Tail(self)
        self._started = self._heard = time.monotonic()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def heard(self) -> None:
        self._heard = time.monotonic()

    def fail(self, error: BaseException) -> None:
        """End the run from a callback, where a raised error would only be logged."""
        if not self._failure.done():
            self._failure.set_result(error)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    async def exit_code(self, timeout: float | None = None) -> int | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                pause = 0.001
                while self._tree.poll() is None:
                    await asyncio.sleep(pause := min(pause * 1.5, POLL_S))
        return self._tree.poll()

    async def jobs_left(self, earlier: Collection[int]) -> list[str]:
        """The commands that it began after the `earlier` processes, less those that are about to end."""
        if not (first := running_jobs(self._tree.pid, earlier)):
            return []
        await asyncio.sleep(DRAIN_S)
        return [command for pid, command in running_jobs(self._tree.pid, earlier).items() if pid in first]

    async def last_words(self) -> str:
        await asyncio.wait([self._stderr.closed], timeout=DRAIN_S)
        return self._stderr.kept.decode(errors="replace").strip()

    async def attend[Result](self, work: Callable[[AgentProcess], Coroutine[Any, Any, Result]]) -> Result:
        loop = asyncio.get_running_loop()
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, self._tree.stdin)
        out, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self.stdout), self._tree.stdout
        )
        err, _ = await loop.connect_read_pipe(lambda: self._stderr, self._tree.stderr)
        task = asyncio.create_task(work(self))
        try:
            await self._watch(task, out)
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            if not self._stdin.is_closing() or self._stdin.get_write_buffer_size():
                self._stdin.abort()
            out.close()
            err.close()

    async def _watch(self, task: asyncio.Task[Any], stdout: asyncio.ReadTransport) -> None:
        alive = time.monotonic()
        while True:
            await asyncio.wait([task, self._failure], timeout=POLL_S, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            if task.done():
                return
            if self._stop.is_set():
                if self.on_stop:
                    await self.on_stop()
                    await asyncio.wait([task], timeout=CANCEL_GRACE_S)
                raise Stopped
            now = time.monotonic()
            self._check_deadlines(now)
            if self._tree.poll() is None:
                alive = now
            elif now - max(alive, self._heard) > DRAIN_S:
                stdout.close()

    def _check_deadlines(self, now: float) -> None:
        if now - self._started > (limit := self._settings.run_timeout_s):
            raise Fault(
                f"The agent {self.name!r} ran for more than {limit:g} s (run_timeout_s) and was ended."
            )
        if now - self._heard > (limit := self._settings.silence_timeout_s):
            raise Fault(
                f"The agent {self.name!r} was silent for {limit:g} s (silence_timeout_s) and was ended."
            )


class _Tail(asyncio.Protocol):
    def __init__(self, process: AgentProcess) -> None:
        self.kept = b""
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._process = process

    def data_received(self, data: bytes) -> None:
        self.kept = (self.kept + data)[-STDERR_KEPT:]
        if self._process.stderr_is_life:
            self._process.heard()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)


def describe_exit(code: int | None) -> str:
    if code is None:
        return "closed its output"
    return f"exited with code {code}" + (
        " (killed, perhaps for lack of memory)" if code == 128 + SIGKILL else ""
    )
