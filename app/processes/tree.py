"""A process and all its descendants, which end together."""

import marshal
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from app.processes.life import Life

_REAPER = Path(__file__).with_name("reaper.py")
_PYTHON = [sys.executable, "-I", *(["-S"] if sys.platform == "linux" else [])]


@dataclass(frozen=True)
class Helper:
    """Python that a fork of the reaper runs beside the program, which spares the start of an interpreter.

    If its `main` raises, the tree is ended with exit code 1.
    """

    title: str
    source: str = field(repr=False)
    arguments: Sequence[Any]
    descriptors: Sequence[int]  # out of the program's reach


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    env: Mapping[str, str] = field(repr=False)
    cwd: Path
    sandboxed: bool = False
    inherited: Sequence[int] = ()  # descriptors for the program
    held: Sequence[int] = ()  # descriptors that stay open, out of its reach, until the tree is gone
    helper: Helper | None = None


class ProcessTree:
    """Exit codes follow the shell: 128 plus the number of a fatal signal."""

    def __init__(
        self, command: Command, bell: int, locks: Sequence[int], pipe_input: bool, life: Life | None = None
    ) -> None:
        helper = (it.title, it.source, list(it.arguments)) if (it := command.helper) else None
        locks = [*locks, *command.held, *(command.helper.descriptors if command.helper else ())]
        signs = (str(life.file), life.every_s, list(life.if_orphaned), dict(life.env)) if life else [None] * 4
        orders = marshal.dumps(
            (list(command.argv), dict(command.env), bell, locks, command.sandboxed, signs, helper)
        )
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb")
        try:
            self._reaper = subprocess.Popen(
                [*_PYTHON, _REAPER, str(theirs), str(len(orders))],
                stdin=subprocess.PIPE if pipe_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=command.cwd,
                # The session's variables, LD_PRELOAD for one, must not act outside the sandbox.
                env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                pass_fds=(theirs, bell, *locks, *command.inherited),
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        self.pid = self._reaper.pid
        self.stdin = cast(IO[bytes], self._reaper.stdin)  # None without `pipe_input`
        self.stdout = cast(IO[bytes], self._reaper.stdout)
        self.stderr = cast(IO[bytes], self._reaper.stderr)
        with suppress(BrokenPipeError):
            self._lifeline.write(orders)
            self._lifeline.flush()

    def poll(self) -> int | None:
        """The exit code, once the whole tree is gone."""
        return self._reaper.poll()

    def wait(self, timeout: float | None = None) -> int:
        """Raises subprocess.TimeoutExpired."""
        return self._reaper.wait(timeout)

    def kill(self) -> None:
        with suppress(OSError, ValueError), self._lifeline as lifeline:
            lifeline.write(b"!")

    def close(self) -> None:
        self.kill()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(OSError):
                pipe.close()
