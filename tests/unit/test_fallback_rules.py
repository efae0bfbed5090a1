import pytest
from pydantic import ValidationError

from app.agents.catalogue import Catalogue
from app.core.failures import Fault, UsageLimit
from app.core.fallback import PASSED_OVER_S, Limit, agents_to_try, all_limited
from app.settings import AgentTable, Settings

NOW = 1000.0
LINEUP = ["a", "b", "c"]


def limit(agent, until=None):
    return Limit.of(agent, UsageLimit(f"{agent} is spent.", until), NOW)


def lineup(name, **agents):
    return Catalogue(Settings(home="unused", agents=agents)).lineup(name)


@pytest.mark.parametrize(
    ("limits", "later_s", "tried"),
    [
        ([], 0, "abc"),
        ([limit("a", NOW + 60)], 59, "bc"),
        ([limit("a", NOW + 60)], 60, "abc"),
        ([limit("a")], 0, "bca"),
        ([limit("a", NOW - 5)], 0, "bca"),
        ([limit("a")], PASSED_OVER_S, "abc"),
        ([limit(each, NOW + 60) for each in LINEUP], 0, "abc"),
        ([limit("no longer named", NOW + 60)], 0, "abc"),
    ],
)
def test_free_agents_go_first_in_the_users_order(limits, later_s, tried):
    assert agents_to_try(LINEUP, limits, NOW + later_s) == list(tried)


@pytest.mark.parametrize(
    ("resets", "until"), [((9000, 5000), 5000), ((None, 9000), NOW + PASSED_OVER_S), ((None, None), None)]
)
def test_with_all_limited_the_wait_ends_at_the_earliest_reset(resets, until):
    assert all_limited(list(map(limit, "ab", resets, strict=True))).until == until


def test_an_agent_has_only_the_fallbacks_that_were_named():
    assert lineup("claude", codex={"fallback": ["opencode"]}) == ["claude"]


def test_a_fallbacks_own_fallbacks_follow_it_and_none_comes_twice():
    tables = {
        "claude": {"fallback": ["cheap", "codex"]},
        "cheap": {"preset": "claude", "fallback": ["codex"]},
    }

    assert lineup("claude", **tables) == ["claude", "cheap", "codex"]


@pytest.mark.parametrize(
    ("tables", "told"),
    [
        ({"a": {"preset": "cluade"}}, "unknown preset 'cluade'. The presets are builtin, claude, codex"),
        ({"a": {"model": "opus"}}, "needs a command or a preset. The presets are builtin, claude"),
        ({"a": {"preset": "claude", "fallback": ["codx"]}}, r"\[agents.a\].*'codex'\? The agents are a, "),
        ({"a": {"preset": "claude", "fallback": ["a"]}}, "loop: a -> a"),
        (
            {"a": {"preset": "claude", "fallback": ["codex"]}, "codex": {"fallback": ["a"]}},
            "loop: a -> codex -> a.*The agents are a, codex",
        ),
    ],
)
def test_a_wrong_preset_or_fallback_is_refused_with_the_valid_names(tables, told):
    with pytest.raises(Fault, match=told):
        lineup("a", **tables)


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ({"preset": "claude", "command": ["x"]}, "one or the other"),
        ({"kind": "command", "command": ["x"], "model": "m"}, "Put them in its command"),
        ({"command": ["x"], "limit_pattern": "("}, "regular expression"),
        ({"command": ["x"], "limit_pattern": "quota|"}, "every run"),
    ],
)
def test_a_table_that_makes_no_sense_is_refused(table, told):
    with pytest.raises(ValidationError, match=told):
        AgentTable(**table)
