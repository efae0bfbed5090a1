"""Runs a command in bash to its end, and keeps the head and tail of what it prints."""

import os
import re
import selectors
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from app.core.evidence import CheckResult
from app.core.failures import Fault, OverResourceLimit, Stopped
from app.core.hosts import Blocked
from app.core.text import clean
from app.processes.tree import ProcessTree
from app.workspace.checks.pipes import PIPE_FUNCTIONS, with_honest_pipes
from app.workspace.launch import Launch

TIMED_OUT = 124
CANNOT_START = 126
KILLED = 137
_HEAD_BYTES = 5_000
_TAIL_BYTES = 10_700
_COLOUR = re.compile(r"\x1b\[[0-9;:?]*[A-Za-z]")
_STARTED = b"\0"
# The shell marks its start on the error stream. From then on one stream keeps output and errors in order.
_SCRIPT = r"""printf '\0' >&2; exec 2>&1; eval "$1"; eval "set --; $2" """
_SETTINGS = 'export CI="${CI-true}" NO_COLOR="${NO_COLOR-1}"'  # the session's `env` outranks these

Spawn = Callable[[Launch], AbstractContextManager[ProcessTree]]


@dataclass(frozen=True)
class Preparation:
    """A script that runs in the shell before the command, and the paths that it needs."""

    script: str = ""
    writable: Sequence[Path] = ()
    readable: Sequence[Path] = ()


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

    def holds(self, mark: bytes) -> bool:
        return mark in self._head + self._tail

    def text(self) -> str:
        missing = self._total - len(self._head) - len(self._tail)
        gap = b"\n[... %d bytes left out ...]\n" % missing if missing else b""
        text = without_colour((self._head + gap + self._tail).decode(errors="replace"))
        # A stand-in of one byte keeps binary output within the limit.
        return clean(text).replace("\ufffd", "?")


def run_shell(
    spawn: Spawn, command: str, timeout_s: float, stop: Event, preparation: Preparation | None = None
) -> CheckResult:
    output, errors, blocked = _Ends(), _Ends(), list[Blocked]()
    preparation = preparation or Preparation()
    setup = "\n".join((_SETTINGS, PIPE_FUNCTIONS, preparation.script))
    # The system's bash, since the session's PATH may lead into the workspace.
    bash = shutil.which("bash", path=os.defpath) or "bash"
    launch = Launch(
        [bash, "--norc", "-c", _SCRIPT, "bash", setup, with_honest_pipes(command)],
        writable=preparation.writable,
        readable=preparation.readable,
        pipe_input=False,
        on_blocked=blocked.append,
    )
    try:
        with spawn(launch) as tree:
            ended = _drain(tree, output, errors, time.monotonic() + timeout_s, stop)
            code = tree.wait() if ended else None
    except OverResourceLimit as limit:
        return CheckResult(command, KILLED, f"{output.text()}\n[{limit}]".lstrip())
    except Fault as fault:
        return CheckResult(command, CANNOT_START, clean(str(fault))[:_HEAD_BYTES])
    if code is None and stop.is_set():
        raise Stopped
    output.add("".join(f"\n[{each.text}]" for each in blocked).encode())
    if code is None:
        return CheckResult(
            command, TIMED_OUT, f"{output.text()}\n[Timed out after {timeout_s:g} s: check_timeout_s]"
        )
    if errors.holds(_STARTED):
        return CheckResult(command, code, output.text())
    # Without the mark, the exit code is not the command's. A signal is no fault of the sandbox.
    if code >= CANNOT_START:
        return CheckResult(command, code, errors.text())
    raise Fault(f"The sandbox cannot start: {errors.text().strip()}")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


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
