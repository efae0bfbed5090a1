"""What the readers that stand in for a program share. They run on the service's Python."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

MAX_LINE = 2**20


def run_unread(argv: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def answer(*argv: str) -> str:
    """What a program prints. Empty if it cannot be run."""
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return os.fsdecode(done.stdout).strip()
    return ""


def show(text: str, stream: int = 1) -> None:
    """A reader that has left, such as `grep -q`, does not cost the results."""
    data = os.fsencode(text)
    with suppress(OSError):
        while data:
            data = data[os.write(stream, data) :]


def exit_code(process: subprocess.Popen[bytes]) -> int:
    code = process.wait()
    return code if code >= 0 else 128 - code


def text_of(path: str) -> str:
    """Empty unless it is a plain file that can be read."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return os.fsdecode(file.read())
    return ""


def upwards(folder: str) -> Iterator[str]:
    yield folder
    while folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
        yield folder
