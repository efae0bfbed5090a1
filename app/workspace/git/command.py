"""The service's own calls to git."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from threading import Event

from app.core.failures import Fault, Stopped
from app.core.text import clean, clip
from app.disk import disk_errors
from app.search_path import trusted_environment, trusted_path

_TIMEOUT_S = 3600
_TICK_S = 0.02
_GRACE_S = 0.2
_OLDEST = (2, 32)  # before it, git ignores the variables that switch hooks and the user's settings off
_RUN_NOTHING = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "protocol.ext.allow": "never"}
_NO_UPKEEP = {"gc.auto": "0", "maintenance.auto": "false"}
_USERS_VARIABLES = (
    "GIT_SSH",
    "GIT_SSL",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_AUTHOR_",
    "GIT_COMMITTER_",
)
_PROMPT_VARIABLES = ("GIT_ASKPASS", "GIT_TERMINAL_PROMPT")

_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


class GitFailed(Fault):
    """A command exited with other than 0. `output` is what it wrote for programs to read."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


@contextmanager
def git_stopped_by(stop: Event) -> Iterator[None]:
    """Once `stop` is set, any call to git in the block ends, with all that it started, and raises Stopped."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def git_problem() -> str | None:
    """Why git cannot be used here and how to mend it. None if it can."""
    try:
        _check_version(trusted_path())
    except Fault as fault:
        return str(fault)
    return None


@disk_errors("run git")
def git(
    *arguments: str | Path,
    cwd: Path,
    feed: Iterable[bytes] = (),
    as_user: bool = False,
    config: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    locks: Sequence[int] = (),
    attended: bool = False,
) -> bytes:
    """The output of one command. Only `as_user` reads the user's settings, and no hook ever runs.

    `locks` are descriptors that git inherits, so that they stay held if it outlives its caller.
    An `attended` command keeps the terminal, on which it may ask for a password.
    """
    stop = _stop.get() or Event()
    if stop.is_set():
        raise Stopped
    environment = _environment(as_user, attended, config or {}) | dict(env or {})
    _check_version(environment["PATH"])
    with tempfile.TemporaryFile() as source:
        source.writelines(feed)
        source.seek(0)
        try:
            process = subprocess.Popen(
                ["git", *arguments],
                cwd=cwd,
                env=environment,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=not attended,
                pass_fds=locks,
            )
        except OSError as error:
            raise Fault(f"Cannot run git ({error}). See that git is installed.") from error
    with process:
        output, errors = _finish(process, stop)
    if process.returncode:
        said = clip(clean(errors.decode(errors="replace")).strip(), 2000)
        raise GitFailed(f"git {arguments[0]} failed: {said}", output.decode(errors="replace"))
    return output


def git_line(*arguments: str | Path, cwd: Path, as_user: bool = False) -> str:
    return os.fsdecode(git(*arguments, cwd=cwd, as_user=as_user)).strip()


def git_paths(*arguments: str, cwd: Path, as_user: bool = True) -> list[str]:
    """The paths that a command lists."""
    command, *rest = arguments
    return os.fsdecode(git(command, "-z", *rest, cwd=cwd, as_user=as_user)).split("\0")[:-1]


def users_path(key: str, cwd: Path) -> str:
    """The path that the user's settings give for a key, or else ""."""
    with suppress(Fault):
        fields = git_paths("config", "--show-scope", "--path", "--get-all", key, cwd=cwd)
        found = [path for scope, path in zip(fields[::2], fields[1::2], strict=True) if scope != "command"]
        return found[-1] if found else ""
    return ""


@cache
def _check_version(search_path: str) -> None:
    """A pass is cached for each PATH. A failure is not, so installing git needs no restart."""
    remedy = "Install git {}.{} or later.".format(*_OLDEST)
    try:
        answer = subprocess.run(
            ["git", "version"],
            env=os.environ | {"PATH": search_path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Fault(f"Cannot run git ({error}). {remedy}") from error
    version = tuple(map(int, re.findall(rb"\d+", answer.stdout)[:2]))
    if version < _OLDEST:
        raise Fault(f"git is too old ({answer.stdout.decode(errors='replace').strip()}). {remedy}")


def _environment(as_user: bool, attended: bool, config: Mapping[str, str]) -> dict[str, str]:
    kept = (*_USERS_VARIABLES, *(_PROMPT_VARIABLES if attended else ()))
    env = {
        name: value
        for name, value in trusted_environment().items()
        if not name.startswith(("GIT_", "AUTOPILOT_")) or name.startswith(kept)
    }
    env.setdefault("GIT_TERMINAL_PROMPT", str(int(attended)))
    env |= {"GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
    settings = _RUN_NOTHING | _NO_UPKEEP | dict(config)
    if not as_user:
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        settings |= {"core.attributesFile": os.devnull, "core.protectNTFS": "false"}
    # Passed as variables, which unlike arguments no other user can read.
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env | {"GIT_CONFIG_COUNT": str(len(settings))}


def _finish(process: subprocess.Popen[bytes], stop: Event) -> tuple[bytes, bytes]:
    deadline = time.monotonic() + _TIMEOUT_S
    try:
        while not stop.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_TICK_S)
        raise Stopped if stop.is_set() else Fault(f"git did not finish within {_TIMEOUT_S} s.")
    except BaseException:
        _end_group(process)
        raise


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """SIGTERM comes first, since on it git takes its lock files away."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_GRACE_S)
        os.killpg(process.pid, signal.SIGKILL)
    process.terminate()  # an attended one has no group of its own
