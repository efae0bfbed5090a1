"""Codex."""

import re
import tomllib
from contextlib import suppress
from typing import Any

from app.agents.presets.preset import Preset, adapter_command, frozen_paths, state_folder, variables
from app.agents.program import Program, Role
from app.core.hosts import Hosts, hosts_of_settings, parse_hosts
from app.sandbox.network.defaults import PROVIDER_HOSTS

ADAPTER = ("@agentclientprotocol/codex-acp", "2.18.0")

FROZEN = (
    *("config.toml", "hooks.json", "AGENTS.md", "AGENTS.override.md", ".env", "hooks", "rules", "prompts"),
    *("skills", "plugins", "agents", "memories", "packages"),
)
TELEMETRY_AND_UPDATES = parse_hosts("ab.chatgpt.com", "persistent.oaistatic.com")


def program(role: Role) -> Program:
    state = state_folder("CODEX_HOME", ".codex")
    env = variables("CODEX_(HOME|API_KEY|CONFIG)")
    config: dict[str, Any] = {}
    with suppress(OSError, ValueError, KeyError, TypeError):
        config = tomllib.loads((state / "config.toml").read_text(encoding="utf-8"))
        env |= variables(re.escape(config["model_providers"][config["model_provider"]]["env_key"]))
    argv, readable = adapter_command(*ADAPTER)
    return Program(
        "codex",
        argv,
        env=env | {"INITIAL_AGENT_MODE": "agent-full-access"},  # its own sandbox cannot nest in ours
        writable=[state],
        readable=readable,
        frozen=frozen_paths(state, FROZEN),
        hosts=Hosts(hosts_of_settings(config), PROVIDER_HOSTS["openai"], TELEMETRY_AND_UPDATES),
        submits_plans=True,
        exit_grace_s=0.1,  # it saves before it replies, and then takes two seconds to exit
        login="Run `codex login`",
    )


PRESET = Preset("Codex", "@openai/codex", program, ADAPTER)
