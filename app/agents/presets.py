"""Claude Code, Codex and opencode, as the user has them set up and logged in."""

import os
import re
import shutil
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.agents import npm
from app.agents.program import Program, Role

CLAUDE_ADAPTER = ("@agentclientprotocol/claude-agent-acp", "0.119.2")
CODEX_ADAPTER = ("@agentclientprotocol/codex-acp", "2.18.0")

# Whatever makes the agent run code or follow instructions the next time, perhaps outside the sandbox.
CLAUDE_FROZEN = (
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
CLAUDE_PRIVATE = ("shell-snapshots", "session-env")  # the user's own Claude Code runs the scripts in these
CODEX_FROZEN = (
    *("config.toml", "hooks.json", "AGENTS.md", "AGENTS.override.md", ".env", "hooks", "rules", "prompts"),
    *("skills", "plugins", "agents", "memories", "packages"),
)
SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".mjs", ".ts", ".toml")  # hooks and profiles that settings may name


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    package: str  # of the vendor's CLI, on npm
    program: Callable[[Role], Program]
    adapter: tuple[str, str] | None = None
    counts_tokens: bool = True

    def missing(self) -> list[str]:
        """What `program` will install."""
        return npm.missing(*self.adapter) if self.adapter else []


def claude(role: Role) -> Program:
    state = _state_folder("CLAUDE_CONFIG_DIR", ".claude")
    private = [state / name for name in CLAUDE_PRIVATE]
    for folder in private:  # the sandbox can cover only what exists
        folder.mkdir(exist_ok=True)
    # It names MCP servers, which are commands.
    account = (state if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    env = _variables(r"(ANTHROPIC|CLAUDE|DISABLE)_\w+|MAX_THINKING_TOKENS|API_TIMEOUT_MS")
    for name in _variables(r"CLAUDE_CODE_(ENTRYPOINT|EXECUTABLE|SSE_PORT|\w*SESSION\w*)"):
        del env[name]  # of a Claude Code that started the service
    if env.get("CLAUDE_CODE_USE_BEDROCK"):
        env |= _variables(r"AWS_\w+")
    if env.get("CLAUDE_CODE_USE_VERTEX"):
        env |= _variables(r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_APPLICATION_CREDENTIALS")
    if role == "review":
        env["CLAUDE_CODE_DISABLE_AUTO_MEMORY"] = "1"  # the agent under review can write memories
    argv, readable = _adapter(*CLAUDE_ADAPTER)
    return Program(
        "claude",
        argv,
        env=env | {"DISABLE_AUTOUPDATER": "1"},
        writable=[state],
        readable=[*readable, account],
        frozen=[account, *_frozen(state, CLAUDE_FROZEN)],
        private=private,
        work_mode="default",  # it asks, and is answered; its own "auto" may refuse or stall
        submits_plans=True,
        login="Run `claude` and log in, or set ANTHROPIC_API_KEY",
    )


def codex(role: Role) -> Program:
    state = _state_folder("CODEX_HOME", ".codex")
    env = _variables("CODEX_(HOME|API_KEY|CONFIG)")
    with suppress(OSError, ValueError, KeyError, TypeError):
        config = tomllib.loads((state / "config.toml").read_text(encoding="utf-8"))
        env |= _variables(re.escape(config["model_providers"][config["model_provider"]]["env_key"]))
    argv, readable = _adapter(*CODEX_ADAPTER)
    return Program(
        "codex",
        argv,
        env=env | {"INITIAL_AGENT_MODE": "agent-full-access"},  # its own sandbox cannot nest in ours
        writable=[state],
        readable=readable,
        frozen=_frozen(state, CODEX_FROZEN),
        submits_plans=True,
        exit_grace_s=0.1,  # it saves before it replies, and then takes two seconds to exit
        login="Run `codex login`",
    )


def opencode(role: Role) -> Program:
    """It speaks the protocol itself. A second version would migrate the user's database under them."""
    config = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    state = [
        _folder("XDG_DATA_HOME", ".local/share") / "opencode",
        _folder("XDG_STATE_HOME", ".local/state") / "opencode",
    ]
    for folder in state:
        folder.mkdir(parents=True, exist_ok=True)
    env = _variables(r"OPENCODE_\w+|XDG_(CONFIG|DATA|STATE)_HOME")
    named = [Path(env[name]) for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if env.get(name)]
    files = [file for file in (*config.glob("*.json*"), *named) if file.is_file()]
    settings = env.get("OPENCODE_CONFIG_CONTENT", "") + "".join(
        file.read_text(errors="replace") for file in files
    )
    # Its own keys are those that its settings name, and that of the provider of its model.
    keys = re.findall(r"\{env:(\w+)\}", settings)
    keys += [f"{name.upper()}_API_KEY" for name in re.findall(r'model"\s*:\s*"(\w+)/', settings)]
    return Program(
        "opencode",
        [shutil.which("opencode") or "opencode", "acp"],
        env=env | _variables("|".join(keys)) | {"OPENCODE_DISABLE_AUTOUPDATE": "1"},
        writable=state,
        # One by one, so that the folder is the sandbox's own: opencode insists on writing in it.
        readable=[*config.glob("*"), *named],
        frozen=[state[0] / "bin"],
        usage="last call",
        login="Run `opencode auth login`",
    )


PRESETS = {
    "claude": Preset("Claude Code", "@anthropic-ai/claude-code", claude, CLAUDE_ADAPTER),
    "codex": Preset("Codex", "@openai/codex", codex, CODEX_ADAPTER),
    "opencode": Preset("opencode", "opencode-ai", opencode, counts_tokens=False),
}


def _adapter(package: str, version: str) -> tuple[list[str], list[Path]]:
    """Its command, and what that needs to read. The adapter brings its own copy of the vendor's program."""
    folder, node = npm.install(package, version), npm.node()
    return [str(node), str(folder / "dist" / "index.js")], [node, folder.parents[1]]


def _variables(pattern: str) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(pattern, name) and not name.startswith("AUTOPILOT_")
    }


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()


def _state_folder(variable: str, default: str) -> Path:
    folder = _folder(variable, default)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _frozen(state: Path, names: tuple[str, ...]) -> list[Path]:
    scripts = [each for each in state.iterdir() if each.suffix in SCRIPT_SUFFIXES]
    return list(dict.fromkeys([*(state / name for name in names), *scripts]))
