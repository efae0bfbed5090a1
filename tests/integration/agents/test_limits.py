"""Usage and its limits, refusals that look like them, and full contexts."""

import json

import pytest

from app import npm
from app.core.digest import Message
from app.core.failures import ContextTooLong, Fault, Outage, UsageLimit
from scripts.agent_commands import GEMINI_CLI
from tests.integration.agents.bench import Bench
from tests.integration.agents.test_conformance import REAL, agent  # noqa: F401  # the fixture
from tests.integration.agents.test_other_agents import MINIMAL, shell
from tests.support.model_server import Answer, Call, Failure, ModelServer
from tests.support.real_agents import KEY, own_loopback, private_environ

# ruff: noqa: F811

NO_CREDIT = "You exceeded your current quota, please check your plan and billing details."
GOOGLES_QUOTA = f"{NO_CREDIT} See https://ai.google.dev/gemini-api/docs/rate-limits. Please retry in 41s."
FLAGGED = "Invalid prompt: your prompt was flagged as potentially violating our usage policy."
TOO_LARGE = "Request too large for gpt-5.4 on tokens per min (TPM): Limit 30000, Requested 45000."
FULL = Failure(400, "prompt is too long: 250000 tokens > 200000 maximum", code="context_length_exceeded")
OPENCODE = {"data": {"errorName": "APIError"}}


@pytest.fixture
def command(tmp_path, bare_environ):
    def make(script, **table):
        tables = {"mine": {"kind": "command", "command": shell(script), **table}}
        return Bench(tmp_path, "mine", agents=tables | {"spare": {"kind": "command", "command": ["cat"]}})

    return make


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        ({"code": 429, "message": "Rate limit exceeded. Try again later."}, UsageLimit),
        ({"message": GOOGLES_QUOTA} | OPENCODE, UsageLimit),
        ({"message": NO_CREDIT} | OPENCODE, Fault),
        ({"message": FLAGGED} | OPENCODE, Fault),
        ({"message": TOO_LARGE} | OPENCODE, ContextTooLong),
        ({"message": "Internal server error"} | OPENCODE, Outage),
        ({"data": {"codexErrorInfo": "cyberPolicy"}}, Fault),
    ],
)
def test_only_a_limit_that_resets_is_one(tmp_path, bare_environ, error, failure):
    failing = Bench(tmp_path, "mine", agents={"mine": {"command": [*MINIMAL, "fails"]}})
    with pytest.raises(failure) as raised:
        failing.run(json.dumps({"code": -32603, "message": "No."} | error))

    assert raised.type is failure


@pytest.mark.parametrize(
    ("agent", "failure", "told"),
    [
        pytest.param(name, failure, told, marks=pytest.mark.real_agent)
        for name, failure, told in [
            ("codex", Failure(429, NO_CREDIT, details={"type": "insufficient_quota"}), "no credit left"),
            ("codex", Failure(400, FLAGGED, code="invalid_prompt"), "refused by its provider"),
            ("claude", Failure(429, TOO_LARGE), "sent more than it takes"),
        ]
    ],
    indirect=["agent"],
)
def test_a_refusal_that_no_wait_mends_fails_at_once(agent, failure, told):
    agent.script(failure)
    with pytest.raises(Fault, match=told):
        agent.run()


@pytest.mark.real_agent
def test_gemini_clis_quota_error_is_a_limit(tmp_path, use_environ):
    command = [str(npm.node()), str(npm.install(*GEMINI_CLI) / "bundle" / "gemini.js"), "--acp", "-m", "pro"]
    daily = {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
    }
    (home := tmp_path / "gemini" / ".gemini").mkdir(parents=True)
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    (home / "settings.json").write_text(json.dumps(settings | {"privacy": {"usageStatisticsEnabled": False}}))
    with own_loopback(), ModelServer() as model:
        model.other_wires = Failure(429, NO_CREDIT, details={"code": 429, "details": [daily]})
        use_environ(private_environ(tmp_path))
        env = {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_HOME": str(home.parent),
        }
        table = {"command": command, "env": env, "writable": [str(home.parent)]}
        gemini = Bench(tmp_path, "mine", agents={"mine": table})
        with pytest.raises(UsageLimit):
            gemini.run()


def test_an_agent_that_stops_at_its_token_limit_before_it_begins_starts_afresh(tmp_path, bare_environ):
    mine = Bench(tmp_path, "mine", agents={"mine": {"command": [*MINIMAL, "loads", "fills"]}})

    assert "First." in mine.run("Again.", mine.run("First.").id).said


@pytest.mark.parametrize(
    "script", ["echo Working.; echo Daily quota used", "echo Daily quota used >&2; false"]
)
def test_a_notice_that_the_limit_pattern_matches_is_a_limit(command, script):
    with pytest.raises(UsageLimit, match=r"reported a limit: Daily quota used$"):
        command(script, limit_pattern="quota used").run()


def test_the_limit_pattern_is_not_sought_in_the_work_before_the_end(command):
    assert command("echo quota used; seq 1000", limit_pattern="quota used").run().said.endswith("1000\n")


def test_a_reviewer_at_its_limit_is_replaced_by_its_fallback(command):
    reply = command("exit 75", fallback=["spare"]).ask("Be strict.", [Message("user", "Round one.")])

    assert "Be strict." in reply.text


def test_a_commands_recap_shrinks_until_it_fits(command):
    small = command(
        't=$(cat); [ ${#t} -lt 9000 ] || { echo Prompt is too long; exit 1; }; echo "$t" | tail -c 4000'
    )
    conversation = small.run("First. " + "x" * 7000).id
    said = small.run("Second.", conversation).said

    assert said.endswith("</assistant>\n\nThe new message follows.\n\nSecond.\n")


def test_a_prompt_that_fills_the_context_by_itself_fails(command):
    full = command("echo Prompt is too long; exit 1")
    with pytest.raises(ContextTooLong):
        full.run()

    assert full.seen.calls == {}


@pytest.mark.parametrize(
    "agent", ["builtin", *REAL, pytest.param("qwen", marks=pytest.mark.real_agent)], indirect=True
)
def test_a_full_context_starts_a_fresh_conversation_with_a_recap(agent):
    agent.script("I painted the fence.")
    first = agent.run("Paint the fence.")
    agent.script(agent.shell("echo one-coat"), "Done.")
    with_room = agent.model.script

    def script(request):
        """Nor is there room for the agent's own summary."""
        has_filled = any(b"one-coat" in each.raw for each in agent.model.requests)
        return FULL if has_filled and b"This run was cut off" not in request.raw else with_room(request)

    agent.model.script = script
    second = agent.run("Now the gate.", first.id)

    fresh = next(each for each in agent.requests if "This run was cut off" in each.text)
    assert second.said.endswith(("Done.", "Done.\n"))
    assert all(each in fresh.text for each in ("I painted the fence.", "one-coat", "Now the gate."))
    assert not any(message.role == "tool" for message in fresh.messages)


@pytest.mark.parametrize("agent", [REAL[0]], indirect=True)
def test_the_tokens_of_subagents_count_also_in_a_resumed_conversation(agent):
    def script(request):
        if any(message.role == "user" and "Count the sheep." in message.text for message in request.messages):
            return Answer("Many.", usage=(500_000, 5000))
        if not request.tools:
            return Answer("A title", usage=(0, 0))
        if request.messages[-1].role == "tool" or "Delegate." not in request.last.text:
            return "Done."
        task = {"description": "Count", "prompt": "Count the sheep.", "subagent_type": "general-purpose"}
        return Call("Agent", **task, run_in_background=False)

    agent.model.script = script
    first = agent.run("Delegate.")
    second = agent.run("Delegate.", first.id)

    assert (first.usage.tokens, second.usage.tokens) == (505_220, 505_220)
