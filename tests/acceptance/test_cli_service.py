"""How the command line finds, starts, loses and stops the service, and what it does without one."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from app.home import DEFAULT_PORT
from tests.support.cli import Shell, read_until
from tests.support.model_server import ModelServer
from tests.support.scripts import Act, Hold
from tests.support.service import TOKEN, Service


@pytest.fixture
def unstarted(tmp_path):
    """A shell with a service's settings, and no service."""
    with ModelServer() as model:
        service = Service(tmp_path, model)
        service.script()
        yield (shell := Shell(service))
        service.script()
        shell("down", "--now")


@pytest.fixture
def stranger():
    """Another program's port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def was_called(listener):
    with suppress(BlockingIOError), listener.accept()[0]:
        return True
    return False


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_help_imports_nothing_heavy():
    probe = "import sys, app.cli.main; print(*{'rich', 'pydantic', 'psutil', 'websockets'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-I", "-c", probe]).strip() == b""


def test_two_commands_start_one_service_beside_a_taken_default_port_and_down_stops_it(unstarted):
    shell = unstarted
    del shell.environ["AUTOPILOT_PORT"], shell.environ["AUTOPILOT_TOKEN"]
    with ExitStack() as stack:
        with suppress(OSError):  # taken either way
            stack.enter_context(socket.create_server(("127.0.0.1", DEFAULT_PORT)))
        runs = [stack.enter_context(shell.start("run", "Go.")) for _ in range(2)]
        notes = "".join(run.communicate(timeout=120)[1] for run in runs)

    assert [run.returncode for run in runs] == [0, 0], notes
    assert notes.count("Starting the service") == 1
    assert "has stopped" in shell("down")
    assert "not running" in shell("ls", expect=1)


def test_a_start_that_fails_shows_its_cause(unstarted):
    output = unstarted("run", "Go.", AUTOPILOT_PORT="0", PATH=_with_broken_redis(unstarted), expect=1)

    assert "The redis process ended while starting" in output


def _with_broken_redis(shell):
    return (
        f"{program(shell.service.root / 'broken', 'redis-server', 'exit 1').parent}:{shell.environ['PATH']}"
    )


def test_a_program_that_took_over_the_services_port_is_never_called(unstarted, stranger):
    port = stranger.getsockname()[1]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as heir_of_the_pid:
        stale = {"pid": heir_of_the_pid.pid, "url": f"http://127.0.0.1:{port}"}
        unstarted.service.home.service_file.write_text(json.dumps(stale))

        assert "not running" in unstarted("ls", AUTOPILOT_PORT=str(port), expect=1)
    assert not was_called(stranger)


def test_a_named_url_is_never_replaced_by_a_new_service(unstarted):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"

        refusal = unstarted("run", "Go.", AUTOPILOT_URL=url, expect=1)
    assert f"Cannot reach the service at {url}" in refusal
    assert "AUTOPILOT_URL" in refusal
    assert not unstarted.service.home.log_file.exists()


def test_start_works_while_the_services_own_url_is_named(unstarted):
    url = unstarted.service.url

    assert unstarted("start", AUTOPILOT_URL=url) == f"Autopilot is ready at {url}\n"
    assert unstarted("ls", "--json", AUTOPILOT_URL=url).strip() == "[]"


def test_a_proxy_never_sees_loopback_traffic(service, stranger):
    proxy = f"http://127.0.0.1:{stranger.getsockname()[1]}"
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy", "ws_proxy"), proxy)

    Shell(service, AUTOPILOT_URL=service.url, **proxies)("run", "Go.")

    assert not was_called(stranger)


def test_the_stream_outlives_a_restart_and_ends_although_redis_lost_frames(service):
    service.script(agent=[first := Hold(Act())], reviewer=[review := Hold("ALL_CLEAR")])
    with Shell(service).start("run", "Go.", "--json") as run:
        lines = read_until(run.stdout, "run_start")
        service.processes("web")[0].kill()
        first.release()
        lines += read_until(run.stdout, "autopilot_review_start")
        review.reached()
        service.stop(signal.SIGINT)
        shutil.rmtree(service.home.path / "redis")
        service.start()
        lines += run.stdout.read()

        assert run.wait(60) == 3
    frames = [json.loads(line) for line in lines.splitlines()]
    kinds, numbers = [frame["type"] for frame in frames], [frame["seq"] for frame in frames]
    gap = kinds.index("stream_gap")
    assert numbers == [*range(1, gap + 1), *range(numbers[gap], numbers[-1] + 1)]
    assert kinds[-1] == "turn_finished"


def test_without_a_sandbox_a_pipe_is_refused_and_a_terminal_is_asked_once(service):
    broken = program(service.root / "no-sandbox", "bwrap", "echo no namespaces >&2; exit 1").parent
    shell = Shell(service, PATH=f"{broken}:{service.environ['PATH']}")
    try:
        refusal = shell("run", "Go.", expect=1)
        assert "no namespaces" in refusal
        assert "--no-sandbox" in refusal
        assert not shell.sessions()

        assert shell.on_terminal("run", "Go.", "--detach", typed="y\n")[0] == 0

        assert [session["sandbox"] for session in shell.sessions()] == [False]
        assert "WITHOUT a sandbox" in shell("check", "true")
    finally:
        (service.home.path / "run-unconfined").unlink(missing_ok=True)


def test_open_keeps_the_token_out_of_the_browsers_arguments(service):
    shell = Shell(service)
    session = service.session(folder=shell.folder)

    shell("open", BROWSER=str(program(shell.folder, "browser", 'echo "$@" > arguments')))

    page = service.home.path / "open-console.html"
    assert (shell.folder / "arguments").read_text().split() == [page.as_uri()]
    assert f"{service.url}/#token={TOKEN}&amp;session={session.id}" in page.read_text()
    assert page.stat().st_mode & 0o077 == 0


def test_check_runs_in_the_sandbox_with_no_service(unstarted):
    outside = unstarted.service.folder({"data": "found"})

    assert "fails (exit 1)" in unstarted("check", f"cat {outside}/data", expect=4)
    assert "found" in unstarted("check", f"cat {outside}/data", "--allow", str(outside))
    assert not list(unstarted.service.home.path.glob("sessions/*"))


def test_doctor_passes_a_working_service_and_names_a_wrong_token(service):
    assert "with 1 worker" in Shell(service)("doctor")
    assert "refused the token" in Shell(service)("doctor", AUTOPILOT_TOKEN="wrong", expect=1)
