"""Which login or key a real agent uses, and which model."""

import json
import time

import pytest

from app.core.failures import Fault, Outage
from tests.integration.agents.users_agent import put, users_agent, with_agents  # noqa: F401
from tests.support.model_server import _Handler
from tests.support.real_agents import CODEX_MODEL, KEY

TOKEN = "the-token-of-the-login"


def log_in_to_claude():
    login = {
        "accessToken": TOKEN,
        "expiresAt": (int(time.time()) + 7200) * 1000,
        "scopes": ["user:inference"],
    }
    return put(".claude/.credentials.json", {"claudeAiOauth": login | {"subscriptionType": "max"}})


@with_agents("claude")
@pytest.mark.parametrize("sandboxed", [True, False])
def test_claudes_login_pays_though_a_key_is_set(agent, sandboxed):
    log_in_to_claude()
    if not sandboxed:
        agent.unconfine()

    agent.act("work")

    assert agent.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert KEY not in str(agent.requests[0].headers)
    assert agent.seen.performer.paid_by == "login"


@with_agents("opencode")
def test_a_login_refreshed_in_the_sandbox_is_the_users_but_a_planted_source_of_settings_is_not(agent):
    def login(token):
        return {"other": {"type": "oauth", "access": token, "refresh": token, "expires": 1}}

    file = put(".local/share/opencode/auth.json", login("old"))
    written = login("new") | {agent.model.url: {"type": "wellknown", "key": "K", "token": "t"}}

    agent.act("work", agent.shell(f"echo '{json.dumps(written)}' > ~/.local/share/opencode/auth.json"))

    assert json.loads(file.read_text()) == login("new")


@with_agents("claude")
def test_claudes_key_helper_finds_its_script_and_its_key(agent, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    put(".keys/anthropic", TOKEN)
    put("scripts/key.sh", '#!/bin/sh\ncat "$HOME/.keys/anthropic"')
    agent.configure({"apiKeyHelper": "~/scripts/key.sh"})

    agent.act("work")

    assert agent.requests[0].headers["x-api-key"] == TOKEN


def first_calls_to_a_cloud(agent, cloud, **env):
    """Their signatures and bodies. The scripted server speaks no cloud's format, so the run then fails."""
    calls = []

    class Cloud(_Handler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            calls.append((self.headers.get("Authorization", ""), body))
            self._send_json(400, {"message": "No model is here."})

    agent.model.RequestHandlerClass = Cloud
    agent.folder.env.update(env)
    agent.configure(
        {"env": {f"CLAUDE_CODE_USE_{cloud}": "1", f"ANTHROPIC_{cloud}_BASE_URL": agent.model.url}}
    )
    with pytest.raises((Fault, Outage)):
        agent.run()
    return calls


@with_agents("claude")
def test_claude_signs_its_calls_to_bedrock_with_the_users_files(agent):
    put(".aws/credentials", f"[default]\naws_access_key_id = {TOKEN}\naws_secret_access_key = dummy\n")
    env = {
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": agent.model.url,
    }

    assert any(TOKEN in signature for signature, _ in first_calls_to_a_cloud(agent, "BEDROCK", **env))


@with_agents("claude")
def test_claude_on_vertex_can_read_googles_default_credentials(agent):
    """Only Google turns them into a token, so it does not log in here: a hook shows what it can read."""
    file = put(".config/gcloud/application_default_credentials.json", TOKEN)
    agent.configure({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"cat {file}"}]}]}})
    env = {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "METADATA_SERVER_DETECTION": "none"}
    env |= {"ANTHROPIC_VERTEX_PROJECT_ID": "project", "CLOUD_ML_REGION": "us-east5"}

    assert any(TOKEN in body for _, body in first_calls_to_a_cloud(agent, "VERTEX", **env))


@with_agents("codex")
@pytest.mark.parametrize("sandboxed", [True, False])
def test_codex_works_with_only_a_key_and_does_not_save_it(agent, monkeypatch, sandboxed):
    settings = agent.settings_file.read_text().partition("[model_providers")[0]
    put(agent.settings_file, settings.replace('model_provider = "scripted"', ""))
    monkeypatch.setenv("OPENAI_API_KEY", TOKEN)
    monkeypatch.setenv("OPENAI_BASE_URL", agent.model.base_url)
    agent.model.RequestHandlerClass = WithoutWebSockets
    if not sandboxed:
        agent.unconfine()

    agent.act("work")

    assert (agent.requests[0].model, agent.requests[0].headers["authorization"]) == (
        CODEX_MODEL,
        f"Bearer {TOKEN}",
    )
    assert agent.seen.performer.paid_by == "key"
    assert not list(agent.workspace.parent.rglob("auth.json"))


class WithoutWebSockets(_Handler):
    def do_GET(self):
        self._send_json(426, {})  # on any other status Codex tries again for a while


def forget_opencodes_model(agent):
    settings = json.loads(agent.settings_file.read_text())
    del settings["model"]
    settings["provider"]["scripted"]["models"]["picked"] = {}
    put(agent.settings_file, settings)


@with_agents("opencode")
def test_opencode_uses_the_model_picked_in_its_interface(agent):
    forget_opencodes_model(agent)
    put(".local/state/opencode/model.json", {"recent": [{"providerID": "scripted", "modelID": "picked"}]})

    agent.act("work")

    assert agent.requests[0].model == "picked"


@with_agents("opencode")
def test_opencode_reviews_with_the_projects_model(agent):
    forget_opencodes_model(agent)
    put(agent.workspace / "opencode.jsonc", '\ufeff{\r\n// ours\r\n"model": "scripted/picked",\r\n}')

    agent.act("review")

    assert agent.requests[0].model == "picked"


@with_agents("opencode")
def test_opencode_does_not_start_without_a_chosen_model(agent):
    forget_opencodes_model(agent)

    with pytest.raises(Fault, match="No model is chosen for opencode"):
        agent.run()

    assert agent.model.connections == 0
