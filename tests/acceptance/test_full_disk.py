"""The disk of the service's folder fills up, and is freed."""

import os
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.conftest import running
from tests.support.cli import Shell
from tests.support.scripts import Act, Hold
from tests.support.waiting import eventually


@contextmanager
def on_small_disk(root, **options):
    (disk := root / "service").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "autopilot-test", disk]
    if (mounted := subprocess.run(mount, capture_output=True, text=True)).returncode:
        pytest.skip(f"mounting a small disk is not permitted here: {mounted.stderr.strip()}")
    try:
        with running(root, **options) as service:
            yield service
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with on_small_disk(tmp_path_factory.mktemp("small-disk")) as service:
        yield service


@contextmanager
def full(service, spare_bytes=0):
    """The log is padded to the end of a page, or its next lines would still fit."""
    filler = service.home.path / "filler"
    try:
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(65536))
        with suppress(OSError), service.home.log_file.open("ab", buffering=0) as log:
            while True:
                log.write(b"\n" * 4096)
        os.truncate(filler, filler.stat().st_size - spare_bytes)
        yield
    finally:
        filler.unlink()


def refusal(service, session):
    """SQLite may still have room inside its files, for a few turns."""

    def refused():
        reply = service.http.post(f"/v1{session.path}/turns", json={"prompt": "Large. " * 30_000})
        return not reply.is_success and [reply]

    return eventually(refused)[0]


def replaced(service, part, old):
    return eventually(lambda: set(service.processes(part)) - set(old))


def test_work_under_way_ends_well_once_there_is_room_again(service):
    held = Hold(Act(shell="seq 100000 > numbers", say="Much to say. " * 2000))
    script = service.script(agent=[held, Act()])
    session = service.session()
    turn, redis = session.send(), service.processes("redis")
    held.reached()
    with full(service):
        held.release()
        replaced(service, "redis", redis)  # it ends itself when it cannot write
    turn = service.finished(turn)
    assert (turn["outcome"], turn["rounds"]) == ("done", 1)
    assert len({run.conversation for run in script.runs}) == 1
    assert "+100000" in service.get(f"{session.path}/diff")
    assert not session.frames("stream_gap")


@contextmanager
def commit_of_two_megabytes(service):
    """Yields a clone's session, and the review that holds its commit up. The commit must come in the end."""
    review = Hold("ALL_CLEAR")
    service.script(agent=[Act(shell="head -c 2000000 /dev/urandom > made")], reviewer=[review])
    folder = service.folder({"README": "Hello."})
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm First"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    session = service.session(folder=folder, isolated=True)
    turn = session.send()
    review.reached()
    yield session, review
    turn = service.finished(turn)
    assert (turn["outcome"], bool(turn["commit"])) == ("done", True)
    service.call("DELETE", session.path)  # other tests need the room


def test_a_clones_commit_says_that_it_waits_for_room(service):
    with commit_of_two_megabytes(service) as (session, review), full(service, spare_bytes=900_000):
        review.release()  # Redis and SQLite still have room to go on
        assert "is full" in session.await_frame("turn_waiting")["data"]["reason"]


def test_a_commit_that_fills_the_disk_is_made_once_there_is_room(service):
    redis = service.processes("redis")
    with commit_of_two_megabytes(service) as (_, review), full(service, spare_bytes=1_600_000):
        review.release()
        replaced(service, "redis", redis)


def test_a_turn_that_cannot_be_stored_gets_503(service):
    service.script()
    session = service.session()
    with full(service):
        assert refusal(service, session).status_code == 503
    assert session.run()["outcome"] == "done"


@pytest.mark.parametrize("part", ["web", "worker"])
def test_a_part_that_dies_is_restarted_though_nothing_can_be_logged(service, part):
    service.script()
    with full(service):
        (old,) = service.processes(part)
        old.kill()
        replaced(service, part, [old])
    service.await_ready()
    assert service.session().run()["outcome"] == "done"


def test_doctor_names_the_full_disk(service):
    shell = Shell(service)
    with full(service):
        assert "is full" in shell("doctor", expect=1)


def test_the_service_stops_on_a_full_disk_and_says_why_it_cannot_start(service):
    shell = Shell(service)
    with full(service):
        assert "has stopped" in shell("down", "--now")
        assert service.launcher.wait(60) == 0
        assert "is full" in shell("start", expect=1)
    service.start()
    assert not list(service.home.path.glob("redis-damaged-*"))
