"""Runs a shell command to its end, and keeps the head and tail of what it prints."""

import os
import selectors
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Event

from app.core.evidence import CheckResult
from app.core.failures import Fault, Stopped
from app.core.text import clean
from app.processes.tree import ProcessTree
from app.workspace.launch import Launch

TIMED_OUT = 124
CANNOT_START = 126
_HEAD_BYTES = 5_000
_TAIL_BYTES = 10_700


class _Ends:
    def __init__(self) -> None:
        self._head = b""
        self._tail = b""
        self._total = 0

    def add(self, chunk: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:])[-_TAIL_BYTES:]
        self._total += len(chunk)

    def text(self) -> str:
        missing = self._total - len(self._head) - len(self._tail)
        gap = b"\n[... %d bytes left out ...]\n" % missing if missing else b""
        # A stand-in of one byte keeps binary output within the limit.
        return clean((self._head + gap + self._tail).decode(errors="replace")).replace("\ufffd", "?")


def run_shell(
    spawn: Callable[[Launch], AbstractContextManager[ProcessTree]],
    command: str,
    timeout_s: float,
    stop: Event,
) -> CheckResult:
    output, errors = _Ends(), _Ends()
    # One stream keeps output and errors in their order.
    launch = Launch(["/bin/sh", "-c", f"exec 2>&1; {command}"], pipe_input=False)
    try:
        with spawn(launch) as tree:
            ended = _drain(tree, output, errors, time.monotonic() + timeout_s, stop)
            code = tree.wait() if ended else None
    except Fault as fault:
        return CheckResult(command, CANNOT_START, clean(str(fault))[:_HEAD_BYTES])
    # The command's own errors go to its output, so these come from what starts it.
    if code and errors.text().startswith("bwrap: "):
        raise Fault(f"The sandbox cannot start: {errors.text().strip()}")
    if code is not None:
        return CheckResult(command, code, errors.text() + output.text())
    if stop.is_set():
        raise Stopped
    return CheckResult(
        command, TIMED_OUT, f"{output.text()}\n[Timed out after {timeout_s:g} s: check_timeout_s]"
    )


def _drain(tree: ProcessTree, output: _Ends, errors: _Ends, deadline: float, stop: Event) -> bool:
    """Whether the command ended by itself."""
    with selectors.DefaultSelector() as pipes:
        pipes.register(tree.stdout, selectors.EVENT_READ, output)
        pipes.register(tree.stderr, selectors.EVENT_READ, errors)
        while not stop.is_set() and time.monotonic() < deadline:
            if not pipes.get_map() and tree.poll() is not None:
                return True
            for pipe, _ in pipes.select(0.05 if pipes.get_map() else 0.005):
                if chunk := os.read(pipe.fd, 2**16):
                    pipe.data.add(chunk)
                else:
                    pipes.unregister(pipe.fileobj)
    return False
