import time

import pytest

from app.agents.interface import RunResult
from app.core.failures import Fault, Outage
from tests.integration.agents.bench import Bench
from tests.support.model_server import Answer, Call, Failure, in_order

KEY = "dummy-key-for-the-scripted-model"


@pytest.fixture
def builtin(tmp_path, model, bare_environ, monkeypatch):
    for provider, url in (("OPENAI", model.base_url), ("ANTHROPIC", model.url)):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_BASE_URL", url)
    return lambda name="openai-chat:gpt-4o", **settings: Bench(tmp_path, "builtin", model=name, **settings)


@pytest.mark.parametrize("name", ["openai:gpt-4o", "anthropic:claude-sonnet-4-6"])
def test_its_tools_work_beside_a_package_called_app_and_its_shell_cannot_find_the_key(builtin, model, name):
    agent = builtin(name)
    (agent.workspace / "app").mkdir()
    (agent.workspace / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
    (agent.workspace / "AGENTS.md").write_text("Use tabs.")
    steps = [
        (Call("write_file", path="src/a.txt", content="one\r\ntwo\r\n"), False, "Wrote"),
        (Call("edit_file", path="src/a.txt", old="one\ntwo", new="one\nthree"), False, "Edited"),
        (Call("edit_file", path="src/a.txt", old="e", new=""), True, "3 times"),
        (Call("read_file", path="src/a.txt", lines=1), False, "one\r\n\n[More follows from line 2.]"),
        (Call("read_file", path="."), False, "src/"),
        (Call("read_file"), True, "path"),
        (Call("search", pattern="thr.e"), False, "a.txt:2:three"),
        (Call("shell", command="cat /proc/*/environ /proc/*/cmdline | grep -ac 'dumm[y]-key'"), True, "0\n"),
        (Call("shell", command="echo begun; sleep 600", timeout_s=0.3), True, "begun"),
        (Call("write_file", path="/usr/outside", content=""), True, "Read-only"),
        (Call("fly"), True, "no tool"),
    ]
    model.script = in_order([call for call, _, _ in steps], Answer(""))

    seen = agent.run()

    for (call, fails, part), (failed, output) in zip(steps, seen.results.values(), strict=True):
        assert (failed, part in output) == (fails, True), (call, output)
    assert (agent.workspace / "src" / "a.txt").read_bytes() == b"one\r\nthree\r\n"
    assert "Use tabs." in model.requests[0].system
    assert (seen.usage.tokens, seen.usage.cost_usd > 0) == (220, True)


def test_a_long_run_outlasts_a_full_context_and_reports_what_it_spent_before_an_outage(builtin, model):
    steps = [Call("read_file", path=".")] * 55
    limit = Failure(429, headers={"Retry-After": "3600"})
    model.script = in_order(*steps, Failure(400, code="context_length_exceeded"), limit)
    agent = builtin()

    with pytest.raises(Outage) as outage:
        agent.run("The task.")

    full, shortened = model.requests[-2:]
    assert len(shortened.messages) < 0.6 * len(full.messages)
    assert shortened.messages[0].text == "The task."
    assert outage.value.until == pytest.approx(time.time() + 3600, abs=120)
    assert agent.seen.usage.tokens == 55 * 110

    [saved] = agent.folder.agent_state.iterdir()
    saved.write_bytes(saved.read_bytes()[:-20])  # as a kill in mid-write leaves it
    model.script = in_order(Call("enter_plan"), "Let me think.")

    assert agent.run("Go on.", agent.seen.id).result == RunResult(None, plan_mode=True)
    assert model.requests[-2].messages[:-2] == shortened.messages[:-1]
    assert "interrupted" in model.requests[-2].messages[-2].text


def test_a_lone_surrogate_or_a_long_line_does_no_harm(builtin, model):
    agent = builtin()
    (agent.workspace / "long").write_text(f"{'x' * 3000}\nnext\n")
    calls = [Call("shell", command="echo \ud800"), Call("read_file", path="long")]
    model.script = in_order(["Half \ud83d.", *calls], "Done \udc00.")

    assert agent.run().said == "Half \ufffd.Done \ufffd."
    assert list(agent.seen.results.values())[1][1].endswith("x[The line goes on.]\nnext\n")


def test_a_reply_that_is_cut_off_is_no_ending_and_its_calls_do_not_run(builtin, model):
    half = Answer("I will", (Call("write_file", path="half", content="cut sh"),), finish="length")
    model.script = in_order(half, "Done.")
    agent = builtin()
    agent.run()
    assert ("cut off" in model.requests[1].prompt, (agent.workspace / "half").exists()) == (True, False)


def test_replies_that_a_filter_keeps_cutting_off_are_a_fault(builtin, model):
    model.script = in_order(Answer("I", finish="content_filter"))
    with pytest.raises(Fault, match="filter"):
        builtin().run()
