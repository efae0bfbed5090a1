"""Real kills: of a worker in mid-run, of its whole machine, and of a call at a failpoint."""

import fcntl
import itertools
import os
import signal
from contextlib import suppress

import psutil

from app import failpoints
from tests.integration.workspace.project import until


def _forked(action):
    if child := os.fork():
        return child
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


def killed_at(point, action):
    """Whether `action` got as far as its failpoint of this number, and was killed there."""

    def doomed():
        passed = itertools.count(1)
        failpoints.observers.append(lambda _: next(passed) == point and os.kill(os.getpid(), signal.SIGKILL))
        action()

    status = os.waitstatus_to_exitcode(os.waitpid(_forked(doomed), 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def killed_in_mid_run(project, script, whole_machine=False):
    """The agent runs `script`, and is still alive when its worker is killed. Returns once all is still."""
    flag = project.folder.agent_state / "written"
    worker = psutil.Process(_forked(lambda: project.agent(f"{script}\ntouch {flag}; sleep 600")))
    until(flag.exists, timeout=60)
    doomed = [worker, *(worker.children(recursive=True) if whole_machine else ())]
    for how in (signal.SIGSTOP, signal.SIGKILL):  # so that none sees another go
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
    worker.wait()
    with (flag.parents[1] / "tree.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    flag.unlink()
