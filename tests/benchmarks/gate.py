"""What the network gate costs: at a program's start, and in carrying its traffic."""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from app.core.options import SessionOptions
from app.settings import Settings
from tests.integration.workspace.project import Project
from tests.support.island import Tcp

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
        download = f"python -Ic '{DOWNLOAD}' {server.port}"
        seconds = statistics.median(float(closed.agent(download)) for _ in range(repeats))
        yield "A download through the gate", f"{MEGABYTES / seconds:.0f} MB/s"


def start(project):
    """Milliseconds of time, and of CPU."""
    began, used = time.perf_counter(), cpu_seconds()
    assert project.agent("echo ran") == "ran"
    return (time.perf_counter() - began) * 1000, (cpu_seconds() - used) * 1000


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in usages)
