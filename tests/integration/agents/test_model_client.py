import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from threading import Event

import pytest

from app.core.digest import Message
from app.core.failures import ContextTooLong, Fault, Outage, Stopped, Unreachable, UsageLimit
from app.core.usage import Usage
from app.core.verdicts import parse_review
from app.llm.client import ask, context_tokens
from app.llm.endpoint import PROVIDERS, find_endpoint, key_variables
from app.llm.tool_use import MOST_CALLS, Toolbox
from app.settings import Settings
from tests.support.model_server import HANG, Answer, Call, Failure, ModelServer, in_order

KEY = "dummy-key-for-the-scripted-model"
OPENAI, ANTHROPIC = "openai:gpt-4o", "anthropic:claude-sonnet-4-6"
QUESTION = [Message("user", "Is it done?")]
every_wire = pytest.mark.parametrize("name", ["keyed", OPENAI, ANTHROPIC])


@pytest.fixture
def server():
    with ModelServer(in_order("ALL_CLEAR")) as server:
        yield server


def endpoint(name, url):
    table = {"base_url": f"{url}/v1", "name": "unpriced"}
    priced = table | {"prices": {"input": 2, "output": 30}}
    models = {"open": table, "keyed": table | {"api_key_env": "LOCAL_KEY"}, "priced": priced}
    settings = Settings(home="unused", models=models)
    clouds = ("GOOGLE_GEMINI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "AWS_ENDPOINT_URL_BEDROCK_MANTLE")
    urls = {"OPENAI_BASE_URL": f"{url}/v1"} | dict.fromkeys(["ANTHROPIC_BASE_URL", *clouds], url)
    return find_endpoint(settings, name, dict.fromkeys(key_variables(settings), KEY) | urls)


def consult(name, url, messages=QUESTION, stop=None, toolbox=None):
    spent = []
    text = ask(endpoint(name, url), "Review it.", messages, spent.append, stop or Event(), toolbox)
    return text, sum(spent, Usage())


@every_wire
def test_a_reply_comes_with_its_tokens_and_a_cost_only_if_the_price_is_known(server, name):
    text, usage = consult(name, server.url)

    assert (text, usage.input_tokens, usage.output_tokens) == ("ALL_CLEAR", 100, 10)
    assert usage.cost_usd is None if name == "keyed" else usage.cost_usd > 0
    assert (server.requests[0].system, server.requests[0].prompt) == ("Review it.", "Is it done?")


@pytest.mark.parametrize(
    "name",
    [
        "google:gemini-2.5-pro",
        "azure:gpt-4o",
        "bedrock:anthropic.claude-sonnet-4-6",
        "bedrock:openai.gpt-5.4",
    ],
)
def test_a_clouds_model_is_reached_by_name_with_its_key_and_has_a_price(server, name):
    text, usage = consult(name, server.url)

    [request] = server.requests
    assert (text, request.model, usage.cost_usd > 0) == ("ALL_CLEAR", name.partition(":")[2], True)
    assert KEY in (request.headers.get("authorization") or request.headers["x-api-key"])


@pytest.mark.parametrize(
    ("name", "variables", "url"),
    [
        ("gemini:m", {}, "https://generativelanguage.googleapis.com/v1beta/openai"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://openai.example/"}, "https://openai.example/openai/v1"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://r.example/openai/v1/"}, "https://r.example/openai/v1"),
        ("bedrock:qwen.m", {"AWS_REGION": "eu-west-1"}, "https://bedrock-mantle.eu-west-1.api.aws/v1"),
    ],
)
def test_a_clouds_address_comes_from_its_usual_variables(name, variables, url):
    keys = dict.fromkeys(["GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"], KEY)

    assert find_endpoint(Settings(home="unused"), name, keys | variables).base_url == url


@pytest.mark.parametrize(
    ("name", "told"), [("azure:m", "AZURE_OPENAI_ENDPOINT"), ("bedrock:m", "AWS_REGION")]
)
def test_a_clouds_missing_address_is_named(name, told):
    settings = Settings(home="unused")
    with pytest.raises(Fault, match=told):
        find_endpoint(settings, name, dict.fromkeys(key_variables(settings), KEY))


def test_a_tables_prices_give_the_cost(server):
    assert consult("priced", server.url)[1].cost_usd == pytest.approx((100 * 2 + 10 * 30) / 1e6)


def test_googles_quota_error_is_a_limit_though_it_speaks_of_billing(server):
    said = "You exceeded your current quota, please check your plan and billing details. Please retry in 9s."
    server.script = in_order(Failure(429, said))

    with pytest.raises(UsageLimit):
        consult("google:gemini-2.5-pro", server.url)


@every_wire
def test_an_empty_reply_is_empty_text_and_unreported_usage_is_unknown(server, name):
    server.script = in_order(Answer("", usage=None))

    text, usage = consult(name, server.url)

    assert (text, usage.tokens, usage.cost_usd) == ("", None, None)


@every_wire
def test_a_longer_conversation_starts_with_the_shorter_one_on_the_same_connection(server, name):
    consult(name, server.url)
    consult(name, server.url, [*QUESTION, Message("assistant", "PROMPT"), Message("user", "And now?")])

    first, second = (dict(request.body) for request in server.requests)
    field = "input" if name == OPENAI else "messages"
    assert json.dumps(second.pop(field)).startswith(json.dumps(first.pop(field)).removesuffix("]"))
    assert json.dumps(first) == json.dumps(second)
    assert (b"cache_control" in server.requests[0].raw) == (name == ANTHROPIC)
    assert server.connections == 1


@every_wire
@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_limit_or_server_error_is_an_outage_until_the_stated_time_and_is_not_retried(server, name, status):
    server.script = in_order(Failure(status, headers={"Retry-After": "3600"}))

    with pytest.raises(Outage) as outage:
        consult(name, server.url)

    assert outage.value.until == pytest.approx(time.time() + 3600, abs=60)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("name", "failure", "told"),
    [
        ("keyed", Failure(401, f"Incorrect API key: {KEY}"), "HTTP 401.*LOCAL_KEY"),
        ("open", Failure(401), "api_key_env"),
        (ANTHROPIC, Failure(403), "HTTP 403.*ANTHROPIC_API_KEY"),
        ("keyed", Failure(404), "not found.*'unpriced'"),
        (OPENAI, Failure(429, code="insufficient_quota"), "no credit"),
        (ANTHROPIC, Failure(400, "Your credit balance is too low to access the Anthropic API."), "no credit"),
        (OPENAI, Failure(429, "Request too large for gpt-4o on tokens per min (TPM)"), "larger context"),
        ("keyed", Failure(400, code="context_length_exceeded"), "larger context"),
        (ANTHROPIC, Failure(400, "prompt is too long: 300000 tokens > 200000 maximum"), "larger context"),
        ("open", Failure(400, "request (9 tokens) exceeds the available context size"), "larger context"),
        ("open", Failure(500, "Context size has been exceeded."), "larger context"),
        ("keyed", Failure(200), "no usable reply|refused the request"),
    ],
)
def test_a_fault_names_its_cause_and_never_the_key(server, name, failure, told):
    server.script = in_order(failure)

    with pytest.raises(Fault, match=told) as fault:
        consult(name, server.url)

    assert KEY not in str(fault.value)


@every_wire
def test_a_refused_connection_is_unreachable(name):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(Unreachable, match=address):
            consult(name, f"http://{address}")


def test_a_local_port_that_never_finishes_the_tls_handshake_is_unreachable(monkeypatch):
    monkeypatch.setattr("app.llm.models.TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"https://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(Unreachable, match=url):
            consult("open", url)


@pytest.mark.parametrize(
    "url", ["localhost:80", "http://localhost:80v1", "http://localhost:808080", "http://"]
)
@pytest.mark.parametrize(("name", "source"), [("open", r"\[models.open\]"), (OPENAI, "OPENAI_BASE_URL")])
def test_a_malformed_base_url_is_named(url, name, source):
    with pytest.raises(Fault, match=source):
        endpoint(name, url)


def test_a_table_without_a_key_is_not_sent_the_openai_account(server, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)

    consult("open", server.url)

    assert KEY not in str(server.requests[0].headers)


def test_stop_ends_a_request_that_gets_no_reply(server):
    server.script, stop = in_order(HANG), Event()
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(consult, "open", server.url, stop=stop)
        server.wait_for()
        stop.set()
        assert isinstance(reply.exception(timeout=5), Stopped)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_listed_provider_takes_its_key_and_never_retries(server, provider):
    from app.llm.models import connect

    client = connect(endpoint(f"{provider}:maker/model", server.url)).client

    assert (client.api_key, client.max_retries) == (KEY, 0)


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a_reply_that_was_cut_off_holds_no_verdict(server, finish):
    server.script = in_order(Answer("ALL_CLEAR", finish=finish))
    assert parse_review(consult("open", server.url)[0]) is None


@every_wire
def test_a_mention_of_a_think_tag_is_kept(server, name):
    server.script = in_order(
        said := "PROMPT\nStrip <think> and what follows, up to </think>, from the title."
    )
    assert consult(name, server.url)[0] == said


@every_wire
@pytest.mark.parametrize(("reported", "is_cut"), [(4096, True), (3000, True), (16_000, False), (0, False)])
def test_a_request_that_was_silently_cut_gets_no_reply(server, name, reported, is_cut):
    server.script = in_order(Answer("ALL_CLEAR", usage=(reported, 5)))
    long = [Message("user", "total = price * count\n" * 2500)]
    with pytest.raises(ContextTooLong) if is_cut else nullcontext():
        assert consult(name, server.url, long)[0] == "ALL_CLEAR"


def test_a_models_context_comes_from_its_table_or_else_the_price_library(server):
    unknown, known = endpoint("open", server.url), endpoint(OPENAI, server.url)
    found = [
        context_tokens(each, Event()) for each in (unknown, replace(unknown, context_tokens=9000), known)
    ]
    assert found == [None, 9000, 128_000]


def look(path: str) -> str:
    """Read a file."""
    return f"{path} holds a-secret"


TOOLBOX = Toolbox([look], 50_000, lambda text: text.replace("a-secret", "[secret]"))


@every_wire
def test_a_model_may_call_a_tool_before_it_answers(server, name):
    server.script = in_order(Call("look", path="a.py"), "ALL_CLEAR")
    text, usage = consult(name, server.url, toolbox=TOOLBOX)
    assert (text, usage.tokens, server.requests[1].last.text) == ("ALL_CLEAR", 220, "a.py holds [secret]")


def test_a_model_that_never_stops_calling_tools_is_stopped(server):
    server.script = in_order(Call("look", path="a.py"))
    assert consult("open", server.url, toolbox=TOOLBOX)[0] == ""
    assert server.requests[-1].text.count("a.py holds") == MOST_CALLS


@pytest.mark.parametrize(
    "refusal", [Failure(400, "Bad request"), Failure(500, "tools param requires --jinja")]
)
def test_an_endpoint_without_tools_is_asked_without_them_from_then_on(server, refusal):
    server.script = lambda request: refusal if request.tools else "ALL_CLEAR"
    assert [consult("open", server.url, toolbox=TOOLBOX)[0] for _ in range(2)] == ["ALL_CLEAR"] * 2
    assert [request.tools for request in server.requests] == [["look"], [], []]
