"""Agents that take over from each other, and the choice of their models, through the whole service."""

import json
import shutil
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.integration.agents import test_other_agents
from tests.support import browser as fixtures
from tests.support.cli import Shell
from tests.support.model_server import Failure, ModelServer, in_order
from tests.support.real_agents import is_side_call, offline, real_agent
from tests.support.scripts import MET, NOT_YET, Act, Hold
from tests.support.service import AUTOPILOT, Service

browser, tab = fixtures.browser, fixtures.tab

TABLES = """
[agents.first]
command = {scripted}
env = {{ WHO = "first" }}
fallback = ["second"]

[agents.second]
command = {scripted}
env = {{ WHO = "second" }}

[agents.chooser]
command = {chooser}

[agents.mistyped]
command = {chooser}
model = "lrage"

[agents.hopeful]
command = {scripted}
fallback = ["mistyped"]

[agents.circular]
command = {scripted}
fallback = ["circular"]
"""
SIGN = Act(shell="echo $WHO >> who")


@pytest.fixture(scope="module")
def own_service(tmp_path_factory):
    root, python = tmp_path_factory.mktemp("fallbacks"), [str(Path(sys.executable).resolve()), "-I", "-S"]
    with ModelServer() as model:
        tables = TABLES.format(
            scripted=json.dumps([*python, f"{root}/tools/scripted_agent.py", model.url]),
            chooser=json.dumps([*python, shutil.copy(test_other_agents.MINIMAL[-1], root), "chooses"]),
        )
        with Service(root, model, tables=tables) as service:
            yield service


@pytest.fixture
def service(own_service):
    own_service.script()
    yield own_service
    own_service.settle()


def limited(hours):
    return Act(limit_until=int(time.time()) + hours * 3600)


def data(session, kind):
    return [frame["data"] for frame in session.frames(kind)]


def test_the_fallback_takes_over_at_once_with_a_recap_at_no_cost_of_a_round(service):
    script = service.script(agent=[Act("I laid the floor."), limited(2), SIGN])
    session = service.session(agent="first", max_rounds=1, checks=["true"])
    session.run("Lay the floor.")
    turn = session.run("Raise the walls.")

    assert (turn["outcome"], turn["rounds"], session.frames("turn_waiting")) == ("done", 1, [])
    assert (session.folder / "who").read_text() == "second\n"
    assert all(each in script.runs[2].prompt for each in ("I laid the floor.", "Raise the walls.", "true"))
    assert [(each["agent"], each["successor"]) for each in data(session, "agent_limited")] == [
        ("first", "second")
    ]


def test_a_limited_agent_is_not_tried_in_the_next_turn(service):
    service.script(agent=[limited(2), SIGN])
    session = service.session(agent="first")
    session.run()
    session.run()

    assert (session.folder / "who").read_text() == "second\nsecond\n"


def test_with_all_limited_the_turn_waits_for_the_earliest_reset(service):
    service.script(agent=[soonest := limited(2), limited(5)])
    session = service.session(agent="first")
    session.send()
    waiting = session.await_frame("turn_waiting")["data"]

    assert datetime.fromisoformat(waiting["until"]).timestamp() == soonest.limit_until


def test_an_agent_resumes_its_own_conversation_if_its_fallback_was_limited_too(service):
    script = service.script(agent=[Act(limit_until=0), limited(5), SIGN])
    session = service.session(agent="first")
    turn = session.send()
    session.await_frame("turn_waiting")
    session.post("cancel")
    service.finished(turn)
    session.run("Go on.")

    assert script.runs[2].conversation == script.runs[0].conversation


def test_a_loop_of_fallbacks_is_refused_with_the_session(service):
    refusal = service.post("/sessions", 422, workspace=str(service.folder()), agent="circular")

    assert "loop: circular -> circular" in refusal["detail"]


@pytest.mark.parametrize(
    "options", [{"agent": "chooser", "model": "lrage"}, {"agent": "hopeful"}, {"reviewer": "mistyped"}]
)
def test_a_wrong_model_of_anyones_ends_the_turn_before_any_check_or_run(service, options):
    session = service.session(checks=["true"], **options)
    turn = session.run()

    assert (turn["outcome"], turn["cause"]) == ("error", "unknown_choice")
    assert "It offers: small, large." in turn["reason"]
    assert session.frames("check_start", "run_start") == []


def test_the_start_of_a_run_and_the_report_name_the_model(service):
    shell = Shell(service)
    told = shell("run", "Go.", "--agent", "chooser", "--model", "large", "--effort", "high")

    assert "chooser on Large 2, effort high." in told
    assert "Worked: chooser on Large 2, effort high." in shell("report")


def test_the_consoles_form_takes_a_model_and_its_timeline_names_it(service, tab):
    tab.open(service)
    tab.link("New session").click()
    tab.page.get_by_text("More options").click()
    given = {"Workspace": str(service.folder()), "What should the agent do?": "Go.", "Agent": "chooser"}
    for label, text in (given | {"Model": "large", "Effort": "high"}).items():
        tab.field(label).fill(text)
    tab.button("Start").click()

    expect(tab.page.get_by_text("chooser · Large 2 · effort high")).to_be_visible()


def test_the_console_tells_of_a_take_over(service, tab):
    service.script(agent=[limited(2), SIGN])
    session = service.session(agent="first")
    session.run()
    tab.open(service, session)

    expect(tab.page.locator("main")).to_contain_text("so second takes over")


def test_doctor_prompts_each_agent_and_model_once_and_only_when_asked(service):
    script, shell = service.script(), Shell(service)
    shell("doctor", expect=1)
    assert script.runs == []

    told = " ".join(shell("doctor", "--agent", "first", expect=1).split())

    assert "loop: circular -> circular" in told
    assert all(f"answered by {each}" in told for each in ("first", "second", "reviewer", "judge"))
    assert (len(script.runs), len(script.reviews), len(script.judgements)) == (2, 1, 1)


@pytest.mark.real_agent
def test_doctor_shows_that_a_real_agents_key_is_refused(tmp_path):
    with offline("claude"), ModelServer(lambda request: Failure(401, "invalid x-api-key")) as model:
        environ = real_agent("claude", tmp_path, model.url).environ
        doctor = subprocess.run(
            [AUTOPILOT, "doctor", "--agent"], env=environ, cwd=tmp_path, capture_output=True, text=True
        )

    assert doctor.returncode == 1
    assert "✗ Prompt The agent 'claude' is not logged in" in " ".join(doctor.stdout.split())


@pytest.mark.real_agent
def test_a_goal_that_claude_began_is_finished_by_codex_through_a_restart(tmp_path):
    with offline("claude"), offline("codex"), ModelServer() as model:
        (claude_root := tmp_path / "claude").mkdir()
        claude = real_agent("claude", claude_root, model.url)
        codex = real_agent("codex", tmp_path / "codex", model.url)
        shutil.copytree(Path(codex.environ["HOME"], ".codex"), Path(claude.environ["HOME"], ".codex"))
        environ = codex.environ | claude.environ
        environ["PATH"] = f"{tmp_path}/codex/agent-bin:{environ['PATH']}"
        quota = {"status": "rejected", "reset": str(int(time.time()) + 7200)}
        spent = Failure(429, headers={f"anthropic-ratelimit-unified-{it}": quota[it] for it in quota})
        cut_off = Hold("Too late.")
        replies = {
            "anthropic": in_order(claude.shell("echo first-half > work"), spent),
            "responses": in_order(cut_off, codex.shell("echo second-half >> work"), "Both halves are there."),
            "reviewer": in_order("ALL_CLEAR"),
            "judge": in_order(NOT_YET, MET),
        }
        asked = []

        def script(request):
            if request.model in replies:
                return replies[request.model](request)
            if is_side_call(request):
                return "A title"
            asked.append(request)
            return replies[request.wire](request)

        tables = '[agents.claude]\nfallback = ["codex"]\n'
        with Service(tmp_path, model, tables=tables, environ=environ) as service:
            model.script = script
            session = service.session(agent="claude", max_rounds=1, checks=["grep second-half work"])
            goal = session.goal("Write both halves.")
            model.wait_for(lambda request: request.wire == "responses" and not is_side_call(request), 150)
            service.stop()
            cut_off.release()
            service.start()

            assert service.goal_at_rest(goal, 150)["status"] == "satisfied"
            assert [(turn["outcome"], turn["rounds"]) for turn in session.turns()] == [("done", 1)] * 2
            report = service.get(f"{session.path}/report")

    assert (session.folder / "work").read_text() == "first-half\nsecond-half\n"
    assert [each.wire for each in asked].count("anthropic") == 2, "Claude was tried again while limited"
    assert all(each in asked[-1].text for each in ("Write both halves.", "echo first-half"))
    assert all(each in report for each in ("claude on Opus", "codex on gpt-5.4", "paid by an API key"))
