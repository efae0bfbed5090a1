"""What the network gate costs: at a program's start, and in carrying its traffic."""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from app.core.options import SessionOptions
from app.settings import Settings
from tests.benchmarks.real_work import REAL, seconds_of
from tests.benchmarks.systems import ours
from tests.integration.workspace.project import Project
from tests.support.island import Tcp
from tests.support.scripts import Act

STARTS_A_REPEAT = 40
MEGABYTES = 500
DOWNLOAD = """import socket, sys, time
began, link = time.monotonic(), socket.create_connection(("127.0.0.1", int(sys.argv[1])))
while link.recv(2**20): pass
print(time.monotonic() - began)"""


def gate(_postgres, repeats):
    def send(connection, _heard):
        for _ in range(MEGABYTES):
            connection.sendall(bytes(10**6))

    with tempfile.TemporaryDirectory() as root, Tcp(send, address="127.0.0.1") as server:
        (work := Path(root, "project")).mkdir()
        env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
        project = Project(Settings(home=Path(root, "service")), SessionOptions(str(work), "", "", env=env))
        closed, opened = (project.using(network=(it,)) for it in (f"localhost:{server.port}", "all"))
        pairs = [(start(closed), start(opened)) for _ in range(repeats * STARTS_A_REPEAT)]
        for at, measure in enumerate(("time", "CPU")):
            gated, direct = (statistics.median(pair[side][at] for pair in pairs) for side in (0, 1))
            yield (
                f"A whole program, {measure}",
                f"{gated:.1f} ms, or {direct:.1f} ms with no gate",
            )
        second = closed.with_settings(sandbox="sandbox-runtime")
        cpu = statistics.median(start(second)[1] for _ in range(5 * repeats))
        yield "A whole program in sandbox-runtime, CPU", f"{cpu:.0f} ms"
        download = f"python -Ic '{DOWNLOAD}' {server.port}"
        seconds = statistics.median(float(closed.agent(download)) for _ in range(repeats))
        yield "A download through the gate", f"{MEGABYTES / seconds:.0f} MB/s"


def gated_turns(postgres, repeats):
    """Each has an agent's process, a check and a review. The two kinds alternate, to meet the same load."""
    with ours(postgres, **REAL) as service:
        service.script(agent=[Act(shell="echo line >> file")])
        sessions = [service.session(checks=["true"], network=each) for each in ([], ["all"])]
        _warm_up, *pairs = [[seconds_of(each.run) for each in sessions] for _ in range(1 + 10 * repeats)]
    gated, direct = map(statistics.median, zip(*pairs, strict=True))
    yield "Turns a second, one at a time", f"{1 / gated:.2f}, or {1 / direct:.2f} with no gate"


def start(project):
    """Milliseconds of time, and of CPU."""
    began, used = time.perf_counter(), cpu_seconds()
    assert project.agent("echo ran") == "ran"
    return (time.perf_counter() - began) * 1000, (cpu_seconds() - used) * 1000


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)
