"""The real `autopilot` command, as a user's shell would run it."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager, suppress

from tests.support.service import AUTOPILOT


class Shell:
    def __init__(self, service, files=None, **variables):
        self.service, self.folder = service, service.folder(files)
        self.environ = service.environ | variables

    def __call__(self, *words, expect=0, stdin="", text=True, **variables):
        """Standard output if the command succeeds or its work ends, and both streams if it is refused."""
        result = subprocess.run(
            [AUTOPILOT, *words],
            input=stdin.encode(),
            capture_output=True,
            cwd=self.folder,
            env=self.environ | variables,
            timeout=120,
        )
        assert result.returncode == expect, (result.stdout + result.stderr).decode(errors="replace")
        output = result.stdout + result.stderr if expect in (1, 2) else result.stdout
        return output.decode() if text else output

    @contextmanager
    def start(self, *words, **streams):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | streams
        with subprocess.Popen(
            [AUTOPILOT, *words], cwd=self.folder, env=self.environ, text=True, **streams
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def on_terminal(self, *words, typed=""):
        """The exit code, and all that reached the terminal."""
        ours, theirs = pty.openpty()
        self.environ["TERM"] = "xterm"
        with self.start(*words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            os.write(ours, typed.encode())
            shown = b""
            with suppress(OSError):  # how Linux says that the other end is closed
                while select.select([ours], [], [], 60)[0] and (more := os.read(ours, 65536)):
                    shown += more
            os.close(ours)
            return process.wait(60), shown.decode()

    def sessions(self):
        return self.service.items("/sessions", workspace=str(self.folder))

    def last_turn(self):
        return self.service.items(f"/sessions/{self.sessions()[0]['id']}/turns")[-1]


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"{text!r} never came in: {seen}"
        seen += line
    return seen


def last_command(output):
    """The words of the command that a summary ends with, after `autopilot`."""
    return output.splitlines()[-1].partition("autopilot ")[2].split()
