"""The commands and routes that read a project or a change, on one size and on ten times that."""

import statistics
from collections import defaultdict

from tests.benchmarks.real_work import REAL, git, seconds_of
from tests.benchmarks.systems import ours
from tests.support.cli import Shell
from tests.support.scripts import Act

FILES = (1000, 10_000)
CHANGE_A_TENTH = "for file in p*/f*0.py; do echo 'more = 1' >> $file; done"


def growing_project(postgres, repeats):
    times = defaultdict(lambda: defaultdict(list))
    for size in FILES:
        for _ in range(repeats):
            with ours(postgres, **REAL) as service:
                for name, action in _days_work(service, size):
                    times[name][size].append(seconds_of(action) * 1000)
    for name, by_size in times.items():
        small, large = (statistics.median(by_size[size]) for size in FILES)
        yield f"{name}, ms in {FILES} files", f"{small:,.0f}, {large:,.0f}: {large / small:.1f} times"


def _days_work(service, size):
    files = {f"p{n // 100}/f{n}.py": f"value = {n}\n" * 50 for n in range(size)}
    shell, remote = Shell(service, files | {"Makefile": "test:\n\ttrue\n"}), service.folder()
    git(remote, "init", "-q", "--bare", "-b", "main")
    for command in (
        *("init -q -b main", "config user.name B", "config user.email b@example.com", "add ."),
        *("commit -qm Start", f"remote add origin {remote}", "push -qu origin main"),
    ):
        git(shell.folder, *command.split())
    service.script()
    service.session().run()  # the worker's first review loads the model's library
    service.script(agent=[Act(shell=CHANGE_A_TENTH)])
    yield "autopilot init", lambda: shell("init")
    yield "autopilot run", lambda: shell("run", "Add a line to some files.")
    session = f"/sessions/{shell.sessions()[0]['id']}"
    assert shell.last_turn()["files_changed"] == size // 10
    yield "autopilot report", lambda: shell("report")
    yield "autopilot diff --stat", lambda: shell("diff", "--stat")
    yield "GET /sessions/ID/proposal", lambda: service.get(f"{session}/proposal")
    yield "POST /sessions/ID/commit-message", lambda: service.post(f"{session}/commit-message")
    yield "autopilot pr", lambda: shell("pr")
    yield "autopilot prune", lambda: shell("prune")
