"""Claude Code."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from app.agents.presets.preset import Preset, adapter_command, frozen_paths, state_folder, variables
from app.agents.program import Program, Role
from app.core.hosts import Hosts, hosts_of_settings, hosts_of_urls, parse_hosts
from app.sandbox.network.defaults import PROVIDER_HOSTS

ADAPTER = ("@agentclientprotocol/claude-agent-acp", "0.119.2")

# Whatever makes the agent run code or follow instructions the next time, perhaps outside the sandbox.
FROZEN = (
    *(
        "settings.json",
        "settings.local.json",
        "remote-settings.json",
        "CLAUDE.md",
        "hooks",
        "commands",
        "agents",
    ),
    *("skills", "plugins", "rules", "output-styles", "workflows", "local", "scripts"),
)
PRIVATE = ("shell-snapshots", "session-env")  # the user's own Claude Code runs the scripts in these
TELEMETRY_AND_UPDATES = parse_hosts(
    "http-intake.logs.us5.datadoghq.com", "browser-intake-us5-datadoghq.com", "downloads.claude.ai"
)


def program(role: Role) -> Program:
    state = state_folder("CLAUDE_CONFIG_DIR", ".claude")
    private = [state / name for name in PRIVATE]
    for folder in private:  # the sandbox can cover only what exists
        folder.mkdir(exist_ok=True)
    # It names MCP servers, which are commands.
    account = (state if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    env = variables(r"(ANTHROPIC|CLAUDE|DISABLE)_\w+|MAX_THINKING_TOKENS|API_TIMEOUT_MS")
    for name in variables(r"CLAUDE_CODE_(ENTRYPOINT|EXECUTABLE|SSE_PORT|\w*SESSION\w*)"):
        del env[name]  # of a Claude Code that started the service
    if env.get("CLAUDE_CODE_USE_BEDROCK"):
        env |= variables(r"AWS_\w+")
    if env.get("CLAUDE_CODE_USE_VERTEX"):
        env |= variables(r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_APPLICATION_CREDENTIALS")
    if role == "review":
        env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # the agent under review can write memories
    argv, readable = adapter_command(*ADAPTER)
    return Program(
        "claude",
        argv,
        env=env | {"DISABLE_AUTOUPDATER": "1"},
        writable=[state],
        readable=[*readable, account],
        frozen=[account, *frozen_paths(state, FROZEN)],
        private=private,
        hosts=_hosts(env, _read(state / "settings.json"), _read(account)),
        work_mode="default",  # it asks, and is answered; its own "auto" may refuse or stall
        submits_plans=True,
        login="Run `claude` and log in, or set ANTHROPIC_API_KEY",
    )


def _hosts(variables: dict[str, str], settings: dict[str, Any], account: dict[str, Any]) -> Hosts:
    given = settings.get("env")
    env = variables | (given if isinstance(given, dict) else {})
    names = ["claude.ai", "mcp-proxy.anthropic.com"]  # its login, and the account's connectors
    if env.get("CLAUDE_CODE_USE_BEDROCK"):
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        services = ("bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso")
        names += [f"{service}.{region}.amazonaws.com" for service in services]
    if env.get("CLAUDE_CODE_USE_VERTEX"):
        regions = [
            value for name, value in env.items() if name.startswith(("CLOUD_ML_REGION", "VERTEX_REGION_"))
        ]
        prefixes = ["oauth2", "aiplatform", "aiplatform.us.rep", "aiplatform.eu.rep", "us-east5-aiplatform"]
        names += [f"{each}.googleapis.com" for each in (*prefixes, *(f"{it}-aiplatform" for it in regions))]
    if resource := env.get("ANTHROPIC_FOUNDRY_RESOURCE"):
        names += [f"{resource}.services.ai.azure.com", "login.microsoftonline.com"]
    public = hosts_of_urls(*(f"https://{name}" for name in names)) + PROVIDER_HOSTS["anthropic"]
    return Hosts(hosts_of_settings([given, account.get("mcpServers")]), public, TELEMETRY_AND_UPDATES)


def _read(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_text(encoding="utf-8-sig")))
    return {}


PRESET = Preset("Claude Code", "@anthropic-ai/claude-code", program, ADAPTER)
