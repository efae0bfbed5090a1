import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import npm
from app.agents.interface import INSTALL_CALL
from app.agents.presets import claude
from app.agents.roster import Roster
from app.core.digest import Message
from app.core.failures import Fault, Invalid
from app.core.options import SessionOptions
from app.settings import Settings
from tests.integration.agents.bench import Bench

pytestmark = pytest.mark.usefixtures("bare_environ")

MODELS = {"local": {"base_url": "http://127.0.0.1/v1", "name": "any", "api_key_env": "LOCAL_KEY"}}
AGENTS = {"mine": {"command": ["no-such-program"]}, "plain": {"kind": "command", "command": ["cat"]}}


def roster(**settings):
    return Roster(Settings(home="unused", models=MODELS, agents=AGENTS, **settings))


@pytest.fixture
def put_on_path(tmp_path, monkeypatch, bare_environ):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def put(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o755)

    return put


def test_the_agent_is_the_named_then_the_set_then_the_first_installed_then_the_built_in(put_on_path):
    with pytest.raises(Invalid, match=r"Claude Code.*Codex.*opencode.*AUTOPILOT_MODEL.*\[agents.NAME\]"):
        roster().choose_agent(None)
    assert roster(model="local").choose_agent(None) == "builtin"

    put_on_path("opencode")
    put_on_path("codex")

    assert roster(model="local").choose_agent(None) == "codex"
    assert roster(agent="mine").choose_agent(None) == "mine"
    assert roster(agent="mine").choose_agent("claude") == "claude"


def test_an_adviser_is_the_named_then_its_own_setting_then_the_model_then_the_agent():
    assert roster(judge="plain").choose_judge("openai:gpt-4o", "mine") == "openai:gpt-4o"
    assert roster(judge="plain", model="local").choose_judge(None, "mine") == "plain"
    assert roster(judge="plain", model="local").choose_reviewer(None, "mine") == "local"
    assert roster().choose_reviewer(None, "mine") == "mine"


def test_an_unknown_name_is_refused_with_its_field_and_a_guess():
    with pytest.raises(Invalid, match="Did you mean 'claude'"):
        roster().choose_agent("cluade")
    with pytest.raises(Invalid, match="Did you mean 'local'") as refusal:
        roster().choose_judge("locl", "mine")
    assert refusal.value.field == "judge"


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("mine", r"no-such-program.*\[agents.mine\]"),
        ("codex", "npm install -g @openai/codex"),
        ("builtin", "needs a model"),
        ("local", "Set LOCAL_KEY"),
        ("anthropic:any", "Set ANTHROPIC_API_KEY"),
    ],
)
def test_what_is_missing_is_named_with_the_fix_when_asked_and_when_run(tmp_path, name, fix):
    with pytest.raises(Invalid, match=fix):
        roster().require_usable(name, "reviewer", SessionOptions(str(tmp_path), name, name))
    with pytest.raises(Fault, match="no-such-program" if name == "mine" else fix):
        Bench(tmp_path, name, models=MODELS, agents=AGENTS).ask("Review.", [Message("user", "This.")])


def test_choosing_and_checking_import_no_sdk():
    script = """if True:
        import sys
        from app.agents.roster import Roster, SessionOptions, Settings
        table = {"base_url": "http://127.0.0.1", "name": "a"}
        roster = Roster(Settings(home="unused", model="a", models={"a": table}))
        roster.require_usable(roster.choose_agent(None), "agent", SessionOptions(".", "", ""))
        roster.adviser("a", None), roster.agent("builtin", None)
        print(*{"pydantic_ai", "openai", "anthropic", "acp", "genai_prices"} & sys.modules.keys())
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_an_install_is_shown_until_it_has_succeeded(tmp_path, put_on_path, monkeypatch):
    monkeypatch.setattr(npm.programs, "programs_folder", lambda: tmp_path / "programs")
    monkeypatch.setattr(npm, "_users_node", lambda: None)
    monkeypatch.setattr(npm, "node", lambda: tmp_path / "node")
    put_on_path("claude")
    agent = Bench(tmp_path, "claude")

    def install(script):
        put_on_path("npm", script)
        with pytest.raises(Fault):  # there is no adapter to start
            agent.run()
        return [title for title, _, _ in agent.seen.calls.values()], agent.seen.results.get(INSTALL_CALL)

    line = f"Autopilot is installing Node and claude-agent-acp {claude.ADAPTER[1]} (first run only)"
    assert install("exit 1") == ([line], (True, "Not installed."))

    monkeypatch.setattr(npm, "_users_node", npm.node)
    assert install("true") == ([line.replace("Node and ", "")], (False, "Installed."))
    assert install("true") == ([], None)


def test_an_adapter_is_installed_once_by_many_and_again_after_a_failure(tmp_path, put_on_path, monkeypatch):
    monkeypatch.setattr(npm.programs, "programs_folder", lambda: tmp_path / "programs")
    monkeypatch.setattr(npm, "node", lambda: tmp_path / "node")
    put_on_path("npm", "touch half-done; echo No route >&2; exit 1")
    with pytest.raises(Fault, match=r"adapter@1\.0.*No route"):
        npm.install("@maker/adapter", "1.0")

    put_on_path("npm", f"test ! -e half-done && echo installed >> {tmp_path}/log")
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(npm.install, ["@maker/adapter"] * 6, ["1.0"] * 6))) == 1
    assert (tmp_path / "log").read_text() == "installed\n"


def test_whoever_waits_for_an_install_leaves_its_folder_alone(tmp_path, monkeypatch):
    prefix, found, flock = tmp_path / "programs" / "adapter", [], fcntl.flock
    monkeypatch.setattr(fcntl, "flock", lambda *lock: (found.append(prefix.exists()), flock(*lock)))
    npm.programs.fill_once(prefix, lambda _lock: None)
    assert found == [False]
    assert npm.programs.is_complete(prefix)
