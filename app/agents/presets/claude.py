"""Claude Code."""

import os
from pathlib import Path

from app.agents.presets.preset import Preset, adapter_command, frozen_paths, state_folder, variables
from app.agents.program import Program, Role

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
        work_mode="default",  # it asks, and is answered; its own "auto" may refuse or stall
        submits_plans=True,
        login="Run `claude` and log in, or set ANTHROPIC_API_KEY",
    )


PRESET = Preset("Claude Code", "@anthropic-ai/claude-code", program, ADAPTER)
