"""Choosing an agent's model and effort."""

import pytest

from app.core.digest import Message
from app.core.failures import Invalid, UnknownChoice
from app.core.options import SessionOptions
from app.core.performer import Performer
from tests.integration.agents.bench import Bench
from tests.integration.agents.test_conformance import REAL, agent  # noqa: F401  # the fixture
from tests.integration.agents.test_other_agents import MINIMAL

# ruff: noqa: F811


@pytest.fixture
def chooser(tmp_path, bare_environ):
    return lambda **table: Bench(
        tmp_path, "mine", agents={"mine": {"command": [*MINIMAL, "chooses"], **table}}
    )


def test_the_sessions_choice_outranks_the_tables(chooser):
    seen = chooser(model="small", effort="high").run(model="LARGE 2")

    assert (seen.said, seen.performer) == ("large high", Performer("mine", "Large 2", "high"))


def test_a_review_runs_on_the_tables_choice(chooser):
    assert chooser(model="large").ask("Review.", [Message("user", "This.")]).text == "large low"


@pytest.mark.parametrize(
    ("choices", "told"),
    [
        ({"model": "huge"}, "no model 'huge'. It offers: small, large."),
        ({"model": "large", "effort": "max"}, "no effort 'max'. It offers: low, high."),
        ({"effort": "high"}, "no choice of effort for the model 'Small 2'"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_agents_list_before_any_prompt(chooser, choices, told):
    mine = chooser()
    with pytest.raises(UnknownChoice, match=told):
        mine.run(**choices)

    assert (mine.seen.id, mine.seen.said) == (None, "")


@pytest.mark.parametrize(("name", "told"), [("plain", "plain command"), ("builtin", "no model 'nope'")])
def test_a_model_that_can_be_ruled_out_unasked_is_refused_with_the_session(tmp_path, name, told):
    roster = Bench(tmp_path, name, agents={"plain": {"kind": "command", "command": ["cat"]}}).roster
    with pytest.raises(Invalid, match=told):
        roster.require_usable(name, "agent", SessionOptions(str(tmp_path), name, name, model="nope"))


@pytest.mark.parametrize("agent", ["builtin", *REAL[:2]], indirect=True)
def test_the_model_is_asked_for_as_chosen_also_in_a_resumed_conversation(agent, monkeypatch):
    for name, value in {"OPENAI_API_KEY": "a-dummy-key", "OPENAI_BASE_URL": agent.model.base_url}.items():
        if agent.name == "builtin":
            monkeypatch.setenv(name, value)
    model, sent = {"builtin": ("openai:gpt-5", "gpt-5"), "claude": ("sonnet", "claude-sonnet")}.get(
        agent.name, ("gpt-6.2-sol", "gpt-6.2-sol")
    )
    agent.model.script = lambda request: "Done."
    first = agent.run("First.")
    second = agent.run("Second.", first.id, model=model, effort="low")

    asked = next(each for each in agent.model.requests if each.tools and "Second." in each.last.text)
    assert asked.model.startswith(sent)
    assert (asked.body.get("output_config") or asked.body["reasoning"])["effort"] == "low"
    assert second.performer.effort == "low"
    assert first.performer.model not in (None, second.performer.model)


@pytest.mark.parametrize("agent", REAL[:3], indirect=True)
def test_a_real_agent_refuses_a_wrong_model_with_its_own_list(agent):
    offered = {"claude": "sonnet", "codex": "gpt-", "opencode": "scripted/agent"}[agent.name]
    with pytest.raises(UnknownChoice, match=f"no model 'nope'. It offers: .*{offered}"):
        agent.run(model="nope")

    assert agent.model.requests == []
