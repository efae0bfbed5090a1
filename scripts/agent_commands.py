"""Install pinned copies of the presets' agents, and link their commands into a folder."""

import platform
import sys
from pathlib import Path

from app import npm
from app.agents.presets import PRESETS, claude, codex

OPENCODE_VERSION = "1.19.6"
GEMINI_CLI = ("@google/gemini-cli", "0.72.0")  # no preset, but its errors are read
QWEN_VERSION = "0.35.1"


def agent_command(name: str) -> Path:
    """The adapters bring their own Claude Code and Codex, so neither is installed twice."""
    target = f"{sys.platform}-{'x64' if platform.machine() == 'x86_64' else 'arm64'}"
    if name == "claude":
        return npm.install(*claude.ADAPTER).parents[1] / f"@anthropic-ai/claude-agent-sdk-{target}/claude"
    if name == "codex":
        return npm.install(*codex.ADAPTER).parents[1] / ".bin/codex"
    if name == "qwen":
        return npm.install(PRESETS[name].package, QWEN_VERSION) / "cli-entry.js"
    return npm.install(f"opencode-{target}", OPENCODE_VERSION) / "bin/opencode"


if __name__ == "__main__":
    for preset in PRESETS:
        Path(sys.argv[1], preset).symlink_to(agent_command(preset).resolve(strict=True))
