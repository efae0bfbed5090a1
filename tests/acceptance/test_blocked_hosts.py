"""A refused host is named to everyone, with the flag that opens it."""

import pytest

from tests.support.cli import Shell
from tests.support.island import Tcp, web_page
from tests.support.scripts import Act


@pytest.fixture(scope="module")
def server():
    with Tcp(web_page, address="127.0.0.1") as running:
        running.fetch = f"curl -fsS http://127.0.0.1:{running.port}"
        running.flag = f"--net localhost:{running.port}"
        yield running


def test_the_user_hears_of_it_as_it_happens_and_in_the_report(service, server):
    service.script(agent=[Act(shell=f"{server.fetch}; {server.fetch}")])
    turn = (session := service.session()).run()
    (live,) = (each["data"] for each in session.frames("doubt") if each["data"]["kind"] == "blocked")
    assert server.flag in live["text"]
    assert [each["text"] for each in turn["doubts"] if each["kind"] == "blocked"] == [live["text"]]
    assert server.flag in service.get(f"{session.path}/report")


def test_the_agent_is_told_in_its_next_run_and_its_next_turn(service, server):
    script = service.script(agent=[Act(shell=server.fetch), Act()], reviewer=["PROMPT\nMore.", "ALL_CLEAR"])
    (session := service.session()).run()
    session.run()
    assert [server.flag in run.prompt for run in script.runs] == [False, True, True]


def test_the_flag_that_the_terminal_names_opens_the_host(service, server):
    script, shell = service.script(agent=[Act(shell=f"{server.fetch} -o page")]), Shell(service)
    assert server.flag in shell("run", "Fetch it.")
    assert server.flag not in shell("reply", "Again.", *server.flag.split())
    assert (shell.folder / "page").read_text() == "hello"
    assert server.flag not in script.runs[-1].prompt


def test_a_malformed_host_is_refused_by_its_field(service):
    problem = service.post("/sessions", 422, workspace=str(service.folder()), network=["https://docs.test"])
    assert "network" in str(problem)
    assert "Write HOST, HOST:PORT" in str(problem)
