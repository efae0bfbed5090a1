"""With a real agent process, sandbox, workspace and HTTP model, all answering at once."""

import asyncio
import statistics
import subprocess
import time
from datetime import datetime
from itertools import pairwise

from tests.benchmarks.load import cpu_seconds, megabytes, percentile, spread
from tests.benchmarks.scale import make_sessions
from tests.benchmarks.systems import ours
from tests.support.mishaps import busy_worker
from tests.support.scripts import NOT_YET, Act, Hold
from tests.support.service import AUTOPILOT, receive_until

REAL = {"command": (AUTOPILOT,)}


def seconds_of(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def git(root, *arguments):
    settings = ["-c", "user.name=B", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)


def large_repository(postgres, _repeats):
    with ours(postgres, **REAL) as service:
        root = service.folder(
            {f"p{n // 1000}/m{n // 20 % 50}/f{n}.py": f"value = {n}\n" * 50 for n in range(50_000)}
        )
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            git(root, *command)
        time.sleep(3)  # git and the snapshots both look twice at files that have only just been written
        status = [seconds_of(lambda: git(root, "status")) * 1000 for _ in range(21)][1:]
        service.script(
            agent=[Act(shell="date +%N | tee -a p0/m0/f0.py p0/m0/f1.py p0/m0/f2.py")],
            reviewer=["PROMPT\nMore."],
        )
        service.session(autopilot=False).run()
        session = service.session(folder=root, max_rounds=21, protect=["p1"])
        first = _until_first_run(session)
        rounds = [
            (time_of(two) - time_of(one)) * 1000
            for one, two in pairwise(session.frames("autopilot_prompted"))
        ]
        service.script()
        later = [_until_first_run(service.session(folder=root, protect=["p1"])) for _ in range(5)]
    yield "A round in 50,000 files", f"{spread(rounds, 0)} ms; git status {spread(status, 0)} ms"
    yield "A session's first snapshot of them", f"{first:.1f} s"
    yield "A later session's", f"{spread([each * 1000 for each in later], 0)} ms"


def _until_first_run(session):
    session.run()
    started, first_run = (time_of(session.frames(kind)[0]) for kind in ("turn_started", "run_start"))
    return first_run - started


def cancel(postgres, _repeats):
    with ours(postgres, **REAL) as service:
        session, delays = service.session(), []
        with session.listen() as socket:
            for _ in range(200):
                service.script(agent=[held := Hold(Act())])
                session.send()
                held.reached()
                delays.append(
                    seconds_of(lambda: (session.post("cancel"), receive_until(socket, "turn_finished")))
                )
    yield (
        "Cancel to turn_finished",
        f"median {statistics.median(delays) * 1000:.0f} ms, p99 {percentile(delays, 0.99) * 1000:.0f} ms",
    )


def at_rest(postgres, _repeats):
    with ours(postgres, **REAL) as service:

        def measure():
            time.sleep(5)
            before = cpu_seconds(service.launcher.pid)
            time.sleep(30)
            share = (cpu_seconds(service.launcher.pid) - before) / 30
            return f"{share:.2%} of a core, {megabytes(service.launcher.pid):.0f} MB"

        yield "At rest, new", measure()
        service.script()
        service.session().run()
        yield "At rest, after a turn", measure()
        asyncio.run(make_sessions(service, 10_000))
        yield "At rest, with 10,000 idle sessions", measure()


def recovery(postgres, repeats):
    def until_resumed(service, fault):
        service.script(agent=[held := Hold(Act()), resumed := Hold(Act())])
        turn = service.session().send()
        held.reached()
        holder = busy_worker(service)
        time.sleep(5)  # a launcher is slow to restart a worker that dies young
        seconds = seconds_of(lambda: (fault(holder), resumed.reached()))
        resumed.release()
        service.finished(turn)
        if holder.is_running():
            holder.resume()
        return seconds

    for label, workers, fault in (
        ("the only worker is killed", 1, lambda worker: worker.kill()),
        ("one of two is killed", 2, lambda worker: worker.kill()),
        ("one of two goes silent, as a lost machine does", 2, lambda worker: worker.suspend()),
    ):
        with ours(postgres, settings=f"workers = {workers}", **REAL) as service:
            seconds = [until_resumed(service, fault) for _ in range(repeats)]
        yield f"Until the agent is prompted again, when {label}", f"{spread(seconds)} s"


def start_up(postgres, repeats):
    with ours(postgres, **REAL) as service:
        seconds = [(service.stop(), seconds_of(service.start))[1] for _ in range(repeats)]
    yield "autopilot up, until ready", f"{spread(seconds)} s"


def long_goal(postgres, _repeats):
    with ours(postgres, **REAL) as service:
        line = "n=$(ls | wc -l); seq 20 > file-$n.txt"
        script = service.script(agent=[Act(shell=line)], judge=[NOT_YET])
        session = service.session(checks=["true"])
        service.goal_at_rest(session.goal(turn_budget=200), timeout=600)
        frames = session.frames("turn_finished", "goal_updated")[1:]
    times = [
        (time_of(judged) - time_of(ended)) * 1000
        for ended, judged in zip(frames[::2], frames[1::2], strict=True)
    ]
    for number, around in ((10, times[7:12]), (200, times[-5:])):
        size = len(script.judgements[number - 1].raw)
        yield (
            f"Advance {number} of a goal",
            f"{statistics.median(around):.0f} ms (median of 5), {size:,} bytes to the judge",
        )


def time_of(frame):
    return datetime.fromisoformat(frame["at"]).timestamp()
