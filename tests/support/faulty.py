"""The real service, with faults that files in its home folder switch on.

crash-at       the next process to pass the point named in it is killed there
broker         "DROP DOUBLE": the shares of messages that are lost and sent twice
no-fencing     a lost lease goes unnoticed (read at start)
no-rescuer     nothing is rescued (read at start)
"""

import os
import random
import signal
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.rig import command_of, serve

COMMAND = command_of(__name__)
WRITING_SCRIPTS = ("claim", "commit", "relay", "restore")
PLUMBING = ("change", "relay", "work", "<lambda>", "leased", "lease_on", "_save", "_commit", "take_step")


def pass_point(home, operation):
    """A point is the moment after a write, named by the write and the use case that made it."""
    frame, caller = sys._getframe(), None
    while frame and not caller:
        if frame.f_globals["__name__"].startswith("app.supervisor") and frame.f_code.co_name not in PLUMBING:
            caller = frame.f_code.co_name.strip("_")
        if frame.f_code.co_name == "_commit":
            caller = frame.f_locals["before"].step.kind
        frame = frame.f_back
    point = f"{operation} in {caller}"
    with (home / "points").open("a") as points:
        points.write(point + "\n")
    with suppress(FileNotFoundError):
        if (home / "crash-at").read_text() == point:
            (home / "crash-at").unlink()
            os.kill(os.getpid(), signal.SIGKILL)


def build(settings):
    from app.supervisor.rescuer import Rescuer
    from app.wiring import build_service

    service, home = build_service(settings), settings.home
    run, send, transaction = service.redis.run, service.queue.send, service.store.database.transaction
    traced, fenced = (home / "points").exists(), not (home / "no-fencing").exists()

    def faulty_run(script, *arguments):
        if not fenced and script == "beat":
            run(script, *arguments)
            return [0] * (len(arguments) // 2)
        if not fenced and script == "commit":
            service.redis.client.hset(f"autopilot:{{{arguments[0]}}}:live", "lease", arguments[1])
        answer = run(script, *arguments)
        if traced and script in WRITING_SCRIPTS:
            pass_point(home, f"redis {script}")
        return answer

    def faulty_send(pool, session_id, task):
        drop, double = 0, 0
        with suppress(FileNotFoundError, ValueError):
            drop, double = map(float, (home / "broker").read_text().split())
        for _ in range(0 if random.random() < drop else 2 if random.random() < double else 1):
            send(pool, session_id, task)
        if traced and task:
            pass_point(home, "send")

    @contextmanager
    def faulty_transaction(*arguments):
        with transaction(*arguments) as opened:
            yield opened
        if traced:
            pass_point(home, "sql")

    service.redis.run, service.queue.send = faulty_run, faulty_send
    service.store.database.transaction = faulty_transaction
    if (home / "no-rescuer").exists():
        Rescuer.rescue = lambda self: None
    return service


def restart_by_forking():
    """Returns in a child, again each time that one is killed. It spares the many crash tests the imports."""
    import pydantic_ai.models.openai  # noqa: F401

    import app.agents.acp.run
    import app.wiring  # noqa: F401

    while child := os.fork():
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _, child=child: os.kill(child, number))
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            sys.exit()


def main():
    if sys.argv[1:] == ["worker"] and Path(os.environ["AUTOPILOT_HOME"], "points").exists():
        restart_by_forking()
    serve(__name__, build)
