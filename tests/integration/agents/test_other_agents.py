"""Agents from an [agents.NAME] table: the minimal, the plain and the misbehaving."""

import json
import sys
import tracemalloc
from pathlib import Path

import pytest

from app.agents.interface import RunResult
from app.core.digest import Message
from app.core.failures import Fault, Outage, Stopped, Unreachable, UsageLimit
from tests.integration.agents.bench import Bench, Seen, wait_until

KEY = "a-key-that-must-not-be-shown"
MINIMAL = [sys.executable, "-I", "-S", str(Path(__file__).with_name("minimal_agent.py"))]


@pytest.fixture
def bench(tmp_path, bare_environ, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    made = []

    def make(command, kind="acp", table=None, **settings):
        table = {"kind": kind, "command": command, "pass_env": ["MY_KEY"], **(table or {})}
        made.append(Bench(tmp_path, "mine", agents={"mine": table}, **settings))
        return made[-1]

    yield make
    assert not any(each.processes() for each in made)


def shell(script):
    return ["sh", "-c", script]


@pytest.mark.parametrize("habits", [[], ["loads", "forgets"]])
def test_an_agent_that_cannot_resume_is_told_the_conversation_so_far(bench, habits):
    agent = bench([*MINIMAL, *habits])
    first = agent.run("First.")
    second = agent.run("Second.", first.id)

    assert (second.id, second.usage.tokens, second.usage.cost_usd) == (first.id, None, None)
    assert all(
        part in json.loads(second.said) for part in ("<user>\nFirst.", '<assistant>\n"First."', "Second.")
    )
    assert agent.run("Afresh.").said == '"Afresh."'


def test_a_loaded_conversations_history_is_not_shown_again(bench):
    agent = bench([*MINIMAL, "loads"])

    assert agent.run("Second.", agent.run("First.").id).said == '"Second."'


def test_a_conversation_that_crashes_its_agent_is_replayed_instead(bench):
    agent = bench([*MINIMAL, "loads", "chokes"])

    assert "First." in agent.run("Second.", agent.run("First.").id).said


def test_without_modes_the_read_only_reply_is_the_plan(bench):
    seen = bench(MINIMAL).run("Plan it.", plan=True)

    assert seen.result == RunResult(seen.said, plan_mode=True)
    assert "read-only" in seen.said


@pytest.mark.parametrize("habit", ["submits", "spells"])
def test_a_reply_is_no_plan_if_the_agent_could_have_submitted_one_or_was_cut_short(bench, habit):
    assert bench([*MINIMAL, habit]).run(plan=True).result == RunResult(None, plan_mode=True)


def test_a_plan_and_its_tokens_are_whole_though_they_come_after_the_request_to_approve_it(bench):
    seen = bench([*MINIMAL, "plans"]).run(plan=True)

    assert seen.result == RunResult("1. Think.", plan_mode=True)
    assert (seen.usage.tokens, seen.usage.incomplete) == (110, False)


def test_a_plan_whose_reply_never_ends_is_kept_and_its_usage_is_a_lower_bound(bench, monkeypatch):
    monkeypatch.setattr("app.agents.acp.listener.REPLY_END_S", 0)
    seen = bench([*MINIMAL, "plans", "stalls"]).run(plan=True)

    assert (seen.result.plan, seen.usage.incomplete) == ("1. Think.", True)


def test_a_key_that_comes_in_pieces_is_not_shown(bench):
    assert bench([*MINIMAL, "spells"]).run().said == "It is [secret], not a-k"


def test_a_conversation_that_cannot_be_saved_is_a_fault_that_names_the_cause(bench):
    agent = bench(["true"], "command")
    (agent.folder.agent_state.parent / "conversations").touch()
    with pytest.raises(Fault, match=r"Cannot save .*File exists"):
        agent.run()


def test_permission_is_granted_once_but_not_to_write_where_only_a_refusal_protects(bench):
    assert bench([*MINIMAL, "asks"]).run().said == "allow_once"

    unconfined = bench([*MINIMAL, "asks"], sandbox="none")
    assert unconfined.run(plan=True).said == "reject_once"
    assert unconfined.ask("Review.", [Message("user", "This.")]).text == "reject_once"


@pytest.mark.parametrize(
    ("error", "failure", "until"),
    [
        ({"code": -32003, "data": {"resetsAt": "2033-05-18T03:33:20Z"}}, UsageLimit, 2e9),
        (
            {"data": {"errorKind": "rate_limit", "rateLimit": {"status": "rejected", "resetsAt": 2e9}}},
            UsageLimit,
            2e9,
        ),
        ({"code": -32004}, Outage, None),
        ({"message": "Cannot connect to API", "data": {"errorName": "APIError"}}, Unreachable, None),
        ({"message": "429: rate limit, overloaded"}, Fault, None),
        ({"data": {"errorKind": "billing_error"}}, Fault, None),
        ({"code": -32000}, Fault, None),
    ],
)
def test_only_a_structured_error_is_a_limit(bench, error, failure, until):
    with pytest.raises(failure) as raised:
        bench([*MINIMAL, "fails"]).run(json.dumps({"code": -32603, "message": "No."} | error))

    assert (raised.type, getattr(raised.value, "until", None)) == (failure, until)


def test_tool_calls_are_shown_short_storable_and_without_the_key(bench):
    seen = bench([*MINIMAL, "leaks"]).run()

    for text in (seen.calls["t"][0], seen.calls["t"][2], seen.results["t"][1]):
        assert (len(text.encode()) < 5000, "the end" in text, KEY in text, "\0" in text) == (
            True,
            True,
            False,
            False,
        )


@pytest.mark.parametrize(
    ("kind", "command", "settings", "told"),
    [
        ("acp", ["yes", "garbage"], {}, "not the Agent Client Protocol: 'garbage'"),
        ("acp", shell("echo Usage: mine; exit 2"), {}, "not the Agent Client Protocol: 'Usage: mine'"),
        ("acp", shell("head -c 100000000 /dev/zero; sleep 600"), {}, "a line of more than 16 MiB"),
        ("acp", ["true"], {}, "exited with code 0 before it finished"),
        ("acp", ["sleep", "600"], {"silence_timeout_s": 0.2}, "silent for 0.2 s"),
        ("acp", [*MINIMAL, "malformed"], {}, "broke the Agent Client Protocol"),
        ("acp", [*MINIMAL, "futuristic"], {}, "speaks version 99"),
        ("acp", [*MINIMAL, "flood"], {}, "more than 8 MiB of text"),
        ("acp", [*MINIMAL, "endless"], {"run_timeout_s": 0.3}, "run_timeout_s"),
        ("acp", [*MINIMAL, "dies"], {"sandbox": "none"}, r"code 1 .*Out of luck with \[secret\]"),
        ("acp", ["no-such-agent"], {}, "no-such-agent"),
        ("command", ["cat", "/dev/urandom"], {}, "binary data"),
        ("command", shell("head -c 100000000 /dev/zero | tr '\\0' x"), {}, "a line of more than 1 MiB"),
        ("command", ["yes"], {}, "more than 8 MiB of text"),
        ("command", ["sleep", "600"], {"silence_timeout_s": 0.2}, "silence_timeout_s"),
        (
            "command",
            shell("seq 100000 >&2; echo $MY_KEY >&2; exit 3"),
            {},
            r"(?s)code 3.*100000\n\[secret\]$",
        ),
    ],
)
def test_a_misbehaving_agent_ends_its_run_with_the_reason_in_bounded_memory(
    bench, kind, command, settings, told
):
    import app.agents.acp.run  # noqa: F401  # so that importing it is not measured

    agent = bench(command, kind, **settings)
    tracemalloc.start()
    try:
        with pytest.raises(Fault, match=told):
            agent.run()
        assert tracemalloc.get_traced_memory()[1] < 64 * 2**20
    finally:
        tracemalloc.stop()


def test_an_agent_that_ignores_cancel_is_killed(bench):
    agent = bench([*MINIMAL, "deaf"])
    with agent.running() as run:
        wait_until(lambda: agent.seen.said, run)
        agent.stop.set()

        assert isinstance(run.exception(timeout=10), Stopped)


def test_a_tool_that_fails_because_the_run_is_stopped_says_so(bench, monkeypatch):
    monkeypatch.setattr("app.agents.process.CANCEL_GRACE_S", 10)  # for a busy machine
    agent = bench([*MINIMAL, "blames"])
    with agent.running() as run:
        wait_until(lambda: agent.seen.calls, run)

    assert agent.seen.results == {"t": (True, "Half built.\nInterrupted: the run was stopped.")}


def test_an_error_in_the_observer_ends_the_run(bench, monkeypatch):
    def lose_redis(self, text):
        raise ConnectionError("the observer's own")

    monkeypatch.setattr(Seen, "text", lose_redis)
    with pytest.raises(ConnectionError, match="the observer's own"):
        bench([*MINIMAL, "endless"]).run()


def test_the_prompt_is_one_argument_that_no_shell_reads_and_a_long_past_gives_way_to_it(bench):
    agent = bench(["printf", "[%s]", "{prompt}"], "command")
    prompt = 'it\'s $(rm x) {prompt} "é"\n'
    first = agent.run(prompt)
    assert first.said == f"[{prompt}]"

    for _ in range(3):
        assert agent.run("é" * 60_000, first.id).said.endswith("é" * 60_000 + "]")
    with pytest.raises(Fault, match="standard input"):
        agent.run("x" * 200_000)


def test_a_command_gets_its_variables_and_folders_and_need_not_read_or_print(bench, tmp_path):
    (tmp_path / "state").mkdir()
    table = {"env": {"LOG": "warn"}, "writable": [str(tmp_path / "state")]}
    agent = bench(shell(f"echo $LOG $MY_KEY > {tmp_path}/state/seen"), "command", table)

    assert agent.run("x" * 250_000).result == RunResult()
    assert (tmp_path / "state" / "seen").read_text() == f"warn {KEY}\n"
