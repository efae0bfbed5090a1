"""The real service, with faults that files in its home folder switch on.

points         each failpoint that is passed is added to it, if it exists at the start
crash-at       the next process to pass the failpoint named in it is killed there
broker         "DROP DOUBLE": the shares of messages that are lost, and delivered again
no-fencing     a lost lease goes unnoticed (read at start)
no-rescuer     nothing is rescued (read at start)
"""

import os
import random
import signal
import sys
import threading
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from app import failpoints
from app.loading import loading
from tests.support.rig import command_of, serve

COMMAND = command_of(__name__)
WRITING_SCRIPTS = ("claim", "commit", "relay", "restore")
PRELOADED = (
    *(
        "app.wiring",
        "app.agents.acp.run",
        "app.llm.models",
        "app.supervisor.maintenance.timers",
        "app.supervisor.turn.driver",
    ),
    *("pydantic_ai.models.openai", "openai.resources.chat", "genai_prices.data", "anyio._backends._asyncio"),
    *("celery.apps.worker", "celery.worker.consumer", "kombu.transport.redis"),
)
UNNAMED = threading.local()  # this thread's last write, until a failpoint follows it


def note_write(home, write):
    """Shows a write that no failpoint follows, which no test could crash after."""
    if earlier := getattr(UNNAMED, "write", None):
        pass_point(home, f"unnamed {earlier}")
    UNNAMED.write = write


def pass_point(home, point):
    UNNAMED.write = None
    with (home / "points").open("a") as points:
        points.write(point + "\n")
    with suppress(FileNotFoundError):
        if (home / "crash-at").read_text() == point:
            (home / "crash-at").unlink()
            os.kill(os.getpid(), signal.SIGKILL)


def build(settings):
    from app.supervisor.goal import advance, family
    from app.supervisor.maintenance.rescuer import Rescuer
    from app.supervisor.turn import driver
    from app.wiring import build_service

    service, home = build_service(settings), settings.home
    run, transaction = service.redis.run, service.store.database.transaction
    traced, fenced = (home / "points").exists(), not (home / "no-fencing").exists()

    def faulty_run(script, *arguments):
        if not fenced and script == "beat":
            run(script, *arguments)
            return [0] * (len(arguments) // 2)
        if not fenced and script == "commit":
            service.redis.client.hset(f"autopilot:{{{arguments[0]}}}:live", "lease", arguments[1])
        answer = run(script, *arguments)
        if traced and script in WRITING_SCRIPTS:
            note_write(home, script)
        return answer

    def unreliably(task):
        def deliver(*arguments):
            drop, double = 0, 0
            with suppress(FileNotFoundError, ValueError):
                drop, double = map(float, (home / "broker").read_text().split())
            if traced:
                pass_point(home, f"message for {task.__name__}")
            if random.random() < drop:
                with (home / "dropped").open("a") as dropped:
                    print(task.__name__, file=dropped)
            elif random.random() < double:  # once while it runs, and once after it has finished
                threading.Thread(target=task, args=arguments).start()
                task(*arguments)
                task(*arguments)
            else:
                task(*arguments)

        return deliver

    @contextmanager
    def faulty_transaction(*arguments):
        with transaction(*arguments) as opened:
            yield opened
        if traced:
            note_write(home, "sql")

    if traced:
        failpoints.observers.append(partial(pass_point, home))
    service.redis.run = faulty_run
    driver.run_turn, advance.advance_goal = unreliably(driver.run_turn), unreliably(advance.advance_goal)
    family.advance_family = unreliably(family.advance_family)
    service.store.database.transaction = faulty_transaction
    if (home / "no-rescuer").exists():
        Rescuer.rescue = lambda self: None
    return service


def restart_by_forking():
    """Returns in a child, again each time that one is killed. It spares the many crash tests the imports."""
    with loading():
        for name in PRELOADED:
            import_module(name)
    while child := os.fork():
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _, child=child: os.kill(child, number))
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            sys.exit()


def main():
    if sys.argv[1:] == ["worker"] and Path(os.environ["AUTOPILOT_HOME"], "points").exists():
        restart_by_forking()
    serve(__name__, build)
