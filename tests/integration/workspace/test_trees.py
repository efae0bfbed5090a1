import os
import pickle
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Timer

import pytest

import app
from app.core.failures import Fault, Stopped
from app.workspace.checks.shell import TIMED_OUT
from app.workspace.launch import Launch
from tests.integration.workspace.project import (
    each_back_end,  # noqa: F401
    processes_naming,
    until,
)

WORKER = """
import pickle, sys, threading
project, launch = pickle.load(sys.stdin.buffer)
folder = project.folder
folder.begin_run(1, 1, threading.Event())
with folder.spawn(launch) as tree:
    print(tree.stdout.readline().decode(), end="", flush=True)
    tree.wait()
"""


@pytest.fixture(params=[True, False], ids=["sandboxed", "unconfined"])
def either(plain, request):
    return plain.using(sandbox=request.param)


@pytest.fixture
def mark():
    return uuid.uuid4().hex


def stubborn(mark):
    """Double-forks into a session of its own, with no variables, and ignores SIGTERM."""
    child = f"trap '' TERM HUP; echo ready; while :; do sleep 1; done # {mark}"
    return Launch(["sh", "-c", '(env -i setsid sh -c "$0" &); cat', child])


@contextmanager
def worker(project, launch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", WORKER], cwd=Path(app.__file__).parents[1], **pipes
    ) as process:
        try:
            process.stdin.write(pickle.dumps((project, launch)))
            process.stdin.flush()
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


def stopping_soon():
    stop = Event()
    Timer(0.2, stop.set).start()
    return stop


def test_a_program_talks_over_pipes_and_gives_its_exit_code(either):
    with either.folder.spawn(Launch(["sh", "-c", "cat; echo $WORD >&2; exit 3"], {"WORD": "two"})) as tree:
        tree.stdin.write(b"one")
        tree.stdin.close()
        assert (tree.stdout.read(), tree.stderr.read(), tree.wait(20)) == (b"one", b"two\n", 3)


def test_a_missing_program_is_named(either):
    with pytest.raises(Fault, match="no-such-agent"), either.folder.spawn(Launch(["no-such-agent"])):
        pass


def test_the_services_secrets_are_not_passed_on(either, monkeypatch):
    for name in ("AUTOPILOT_TOKEN", "OPENAI_API_KEY", "UV_PUBLISH_TOKEN"):
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("PIP_INDEX_URL", "file:///index")
    seen = either.using(env={"AUTOPILOT_TOKEN": "hush", "MINE": "1"}).agent("env")
    assert "hush" not in seen
    assert {"PIP_INDEX_URL=file:///index", "MINE=1"} <= set(seen.splitlines())


def test_kill_ends_even_a_stubborn_child(either, mark):
    with either.folder.spawn(stubborn(mark)) as tree:
        assert tree.stdout.readline() == b"ready\n"
        tree.kill()
        tree.wait(3)
        assert not processes_naming(mark)


def test_nothing_outlives_the_first_process(either, mark):
    with either.folder.spawn(stubborn(mark)) as tree:
        tree.stdout.readline()
        tree.stdin.close()
        assert tree.wait(20) == 0
        assert not processes_naming(mark)


def test_a_tree_dies_with_its_worker(either, mark):
    with worker(either, stubborn(mark)) as process:
        assert processes_naming(mark)
        process.kill()
        until(lambda: not processes_naming(mark), timeout=3)
    either.folder.finish_turn(1, "Cut off")
    assert not (either.root / ".git").exists()


def test_a_tree_outlives_the_thread_that_started_it(plain):
    with ExitStack() as stack:
        with ThreadPoolExecutor(1) as pool:
            tree = pool.submit(stack.enter_context, plain.folder.spawn(Launch(["cat"]))).result()
        tree.stdin.write(b"alive")
        tree.stdin.close()
        assert tree.stdout.read() == b"alive"


def test_a_successor_kills_the_tree_of_a_frozen_worker(either, mark):
    with worker(either, stubborn(mark)) as process:
        os.kill(process.pid, signal.SIGSTOP)
        either.folder.begin_run(1, 1, Event())
        assert not processes_naming(mark)


def test_a_thawed_worker_harms_neither_its_successors_tree_nor_the_record(plain):
    thawed = plain.folder
    thawed.begin_run(1, 1, Event())
    successor = plain.folder
    successor.begin_run(1, 1, Event())
    with successor.spawn(Launch(["cat"])) as tree:
        for call in (
            lambda: thawed.begin_run(1, 1, Event()),
            lambda: thawed.end_run(1, 1),
            lambda: thawed.run_check("true", stopping_soon()),
            lambda: thawed.finish_turn(1, "late"),
        ):
            with pytest.raises(Stopped):
                call()
        assert tree.poll() is None
    successor.end_run(1, 1)
    plain.run("echo 2 > second", run=2)
    assert thawed.end_run(1, 1).run.files == ()


def test_sessions_on_nested_folders_wait_for_each_other(plain):
    inner = plain.using("s2", workspace=str(plain.root / "tests"))
    with plain.folder.spawn(Launch(["cat"])) as tree:
        with pytest.raises(Stopped):
            inner.folder.begin_run(1, 1, stopping_soon())
        assert tree.poll() is None
    inner.folder.begin_run(1, 1, Event())


def test_a_check_keeps_both_ends_of_long_output_and_has_no_input(plain):
    result = plain.check("echo first; cat; head -c 20000000 /dev/urandom; echo last >&2; exit 2")
    assert result.exit_code == 2
    assert result.output.startswith("first\n")
    assert result.output.endswith("last\n")
    assert len(result.output.encode()) <= 16_000
    assert "\0" not in result.output


@pytest.mark.parametrize("command", ["yes", "exec sleep 600 >&- 2>&-"])
def test_a_check_that_never_ends_fails(plain, command):
    plain.settings = plain.settings.model_copy(update={"check_timeout_s": 0.2})
    result = plain.check(command)
    assert result.exit_code == TIMED_OUT
    assert "check_timeout_s" in result.output


@pytest.mark.parametrize("command", ["no-such-check", "if (", "echo \0"])
def test_a_check_that_cannot_start_fails_and_says_why(plain, command):
    result = plain.check(command)
    assert not result.passed
    assert result.output


def test_stop_ends_a_check(plain, mark):
    with pytest.raises(Stopped):
        plain.folder.run_check(f"sleep 600; : {mark}", stopping_soon())
    assert not processes_naming(mark)


def test_lock_files_go_with_their_last_holder(plain):
    locks = plain.settings.home / "locks"
    other = plain.using("s2")
    other.folder.prepare(Event())
    with plain.folder.spawn(Launch(["cat"])):
        other.folder.remove(True)
        with pytest.raises(Stopped):
            other.folder.begin_run(1, 1, stopping_soon())
    plain.folder.finish_turn(1, "Done")
    assert os.listdir(locks) == []


def test_a_disk_error_is_a_fault_that_names_it(plain):
    plain.folder.prepare(Event())
    (plain.settings.home / "locks").touch()
    with pytest.raises(Fault, match=r"Cannot lock the workspace: .*File exists"):
        plain.folder.begin_run(1, 1, Event())
