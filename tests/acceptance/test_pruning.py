"""`autopilot prune`, its route and its timer."""

import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.conftest import running
from tests.integration.workspace.project import sh
from tests.support.cli import Shell
from tests.support.scripts import Act, Hold
from tests.support.service import AUTOPILOT
from tests.support.waiting import eventually

MIB = 2**20
SETUP = f"mkdir node_modules && head -c {2 * MIB} /dev/urandom > node_modules/package"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running(tmp_path_factory.mktemp("pruning")) as service:
        yield service


def used_clone(service, idle_days=0):
    """Its `package` is the file that setup installs."""
    service.script(agent=[Act(shell="date +%N > work")])
    folder = service.folder({"README": "Read me."})
    sh("git init -q; git add .; git -c user.name=U -c user.email=u@example.com commit -qm first", folder)
    session = service.session(folder=folder, isolated=True, setup=[SETUP], checks=["ls node_modules/package"])
    assert session.run()["outcome"] == "done"
    with closing(sqlite3.connect(service.home.database_file, timeout=60)) as database, database:
        then = time.time() - idle_days * 86400
        database.execute("UPDATE sessions SET updated_at = ? WHERE id = ?", [then, session.id])
    session.package = service.home.path / "sessions" / session.id / "clone" / "node_modules" / "package"
    return session


def session_with_a_large_file(service, **options):
    service.script(agent=[Act(shell="rm data")])
    session = service.session(**options)
    (session.folder / "data").write_bytes(os.urandom(4 * MIB))
    return session, session.run()


def test_only_a_clone_that_was_idle_for_two_weeks_loses_its_packages(service):
    old, recent = used_clone(service, idle_days=15), used_clone(service, idle_days=13)
    assert re.search(r"2\.\d+ MiB of packages and caches in 1 idle clone\.", Shell(service)("prune"))
    assert (old.package.exists(), recent.package.exists()) == (False, True)


def test_the_turn_after_pruning_runs_setup_again(service):
    session = used_clone(service)
    service.post("/prune", 200, idle_days=0)
    assert not session.package.exists()
    turn = session.run()
    assert (turn["outcome"], turn["reason"], turn["files"]) == ("done", None, ["work"])
    assert len(session.frames("setup_start")) == 2


def test_a_session_at_work_keeps_its_packages(service):
    session, hold = used_clone(service), Hold(Act())
    service.script(agent=[hold])
    turn = session.send()
    hold.reached()
    service.post("/prune", 200, idle_days=0)
    assert session.package.exists()
    hold.release()
    service.finished(turn)


def test_a_deleted_sessions_content_is_freed_and_a_living_ones_is_kept(service):
    (deleted, _), (living, turn) = (session_with_a_large_file(service) for _ in range(2))
    service.call("DELETE", deleted.path)
    [pool] = service.post("/prune")["pools"]
    assert 3 * MIB < pool["snapshot_bytes"] < 5 * MIB
    living.post("rollback", turn_id=turn["id"])
    assert (living.folder / "data").stat().st_size == 4 * MIB


def test_doctor_gives_the_size_of_the_services_folder(service):
    session_with_a_large_file(service)
    said = float(re.search(r"Disk +([\d.]+) MiB", Shell(service)("doctor"))[1])
    assert said == pytest.approx(int(sh("du -sk .", service.home.path).split()[0]) / 1024, rel=0.1)


def test_a_worker_prunes_by_itself_when_it_is_due(service):
    session = used_clone(service, idle_days=15)
    os.utime(service.home.path / "last-pruned", (0, 0))
    service.processes("worker")[0].kill()  # the next one looks at once
    eventually(lambda: not session.package.exists())


def test_every_pool_is_pruned_even_one_without_sessions(service, tmp_path):
    environ = service.environ | {
        "AUTOPILOT_HOME": str(tmp_path),
        "AUTOPILOT_REDIS_URL": f"unix://{service.home.redis_socket}",
        "AUTOPILOT_DATABASE_URL": f"sqlite:///{service.home.database_file}",
    }
    (tmp_path / "autopilot.toml").write_text(service.home.settings_file.read_text())
    with subprocess.Popen([AUTOPILOT, "worker", "--pool", "other"], env=environ, cwd=tmp_path) as worker:
        try:
            session, _ = session_with_a_large_file(service, pool="other")
            service.call("DELETE", session.path)
            assert re.search(r"(?m)^other: Freed [34][.\d]* MiB of snapshots", Shell(service)("prune"))
        finally:
            worker.kill()
    assert "other: No worker of the pool 'other'" in Shell(service)("prune", expect=1)
