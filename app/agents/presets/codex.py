"""Codex."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from app.agents.home import Home
from app.agents.login import Login
from app.agents.presets import users_files
from app.agents.presets.preset import Preset, Use, adapter_command
from app.agents.presets.users_files import Json, merged, read_settings, section, text_of, texts_under
from app.agents.program import Program
from app.core.hosts import Hosts, hosts_of_settings, parse_hosts
from app.core.performer import Payer
from app.sandbox.network.defaults import PROVIDER_HOSTS

ADAPTER = ("@agentclientprotocol/codex-acp", "2.18.0")

SETTINGS = ("hooks.json", ".env", "hooks", "prompts", "skills", "plugins", "agents")
LOGINS = (
    Login("auth.json", ("id_token", "access_token", "refresh_token", "last_refresh")),
    Login(".credentials.json", ("access_token", "refresh_token", "expires_at")),  # of MCP servers
)
TELEMETRY_AND_UPDATES = parse_hosts("ab.chatgpt.com", "persistent.oaistatic.com")
# A command that a rule allows runs outside Codex's own sandbox. Rules are Starlark, so this can drop those.
WITHOUT_ALLOWING = """\
def restricting_rule(pattern, decision = "allow", **rest):
    if decision != "allow":
        prefix_rule(pattern = pattern, decision = decision, **rest)
"""


def program(use: Use) -> Program:
    original = use.users_folder("CODEX_HOME", ".codex")
    config = read_settings(original / "config.toml")
    given = users_files.parse_settings(use.environ.get("CODEX_CONFIG", ""), "CODEX_CONFIG")
    settings = merged(config, given)
    # A login in the system's keyring is filed under the folder's path, and no sandbox can reach it.
    in_keyring = settings.get("cli_auth_credentials_store") in ("keyring", "auto")
    home = None if in_keyring and not use.host.sandboxed else _home(use, original, config)
    has_login = (original / "auth.json").exists() or not home
    env = _key(use, settings, has_login)
    if "DEFAULT_AUTH_REQUEST" in env and (url := use.environ.get("OPENAI_BASE_URL")):
        given = {"openai_base_url": settings.get("openai_base_url", url)} | given
    project = map(read_settings, use.project_files(".codex/config.toml"))
    own = {
        "CODEX_HOME": str(home.folder if home else original),
        "CODEX_CONFIG": json.dumps(
            merged(given, _restrictions(use, merged(settings, *project))), default=str
        ),
        # Its own sandbox cannot nest in ours.
        "INITIAL_AGENT_MODE": "read-only" if use.must_restrain_itself else "agent-full-access",
    }
    argv, readable = adapter_command(*ADAPTER)
    codex = Program(
        "codex",
        argv,
        env=env | own,
        writable=[] if home else [original],
        readable=readable,
        frozen=[*use.project_settings(), *([home.folder / name for name in home.files] if home else ())],
        hosts=Hosts(hosts_of_settings(config), PROVIDER_HOSTS["openai"], TELEMETRY_AND_UPDATES),
        paid_by="key" if env else _payer(original, settings),
        asks_by_rule=True,
        submits_plans=True,
        exit_grace_s=0.1,  # it saves before it replies, and then takes two seconds to exit
        login="Run `codex login`, or set OPENAI_API_KEY",
    )
    return codex.with_home(home) if home else codex


def _home(use: Use, original: Path, config: Json) -> Home:
    folder = use.home(".codex")
    # It runs only the hooks that the user has trusted, and knows them by the path of their file.
    trusted = "|".join(re.escape(str(each)) for each in (original, original.resolve()))
    files = {
        "config.toml": re.sub(
            rf"(?:{trusted})(?=/(?:hooks\.json|config\.toml):)",
            lambda _: str(folder.resolve()),
            text_of(original / "config.toml"),
        )
    }
    for file in original.glob("rules/*.rules"):  # copies, since it passes over those that are links
        rules = text_of(file)
        if use.must_restrain_itself:
            rules = WITHOUT_ALLOWING + rules.replace("prefix_rule(", "restricting_rule(")
        files[f"rules/{file.name}"] = rules
    commands = texts_under([config, read_settings(original / "hooks.json")], "command|args|notify")
    named = (original / os.path.expanduser(each) for each in texts_under(config, r"\w+_(file|json)"))
    shown = [
        *users_files.entries(original, SETTINGS),
        *original.glob("*.toml"),
        Path.home() / ".agents" / "skills",
        *users_files.named_scripts(commands),
        *(Path(os.path.normpath(each)) for each in named),
    ]
    shown = users_files.with_link_targets(shown, use.host.path)
    return Home(folder, original, shown, files, use.kept("sessions"), LOGINS, _adopt)


def _key(use: Use, settings: Json, has_login: bool) -> dict[str, str]:
    """A login pays if there is one. The adapter takes a key only when it is told to log in with it."""
    provider = settings.get("model_provider", "openai")
    if provider != "openai":
        return use.variables(re.escape(section(settings, "model_providers", provider).get("env_key", "")))
    keys = {} if has_login else use.variables("CODEX_API_KEY") or use.variables("OPENAI_API_KEY")
    return keys | {"DEFAULT_AUTH_REQUEST": '{"methodId": "api-key"}'} if any(keys.values()) else {}


def _payer(original: Path, settings: Json) -> Payer | None:
    saved = read_settings(original / "auth.json")
    if settings.get("model_provider", "openai") != "openai" or not saved:
        return None
    return "login" if saved.get("tokens") and saved.get("auth_mode") != "apikey" else "key"


def _restrictions(use: Use, settings: Json) -> Json:
    servers = {name: section(settings, "mcp_servers", name) for name in section(settings, "mcp_servers")}
    if use.role != "work":
        # Each needs a way to reach it, since a project's server may be defined nowhere else that is read.
        off = {
            name: {"enabled": False, "url" if "url" in it else "command": "off"}
            for name, it in servers.items()
        }
        return {"mcp_servers": off, "features": {"apps": False, "plugins": False}}
    return {
        "mcp_servers": {name: _unasked_tools(server) for name, server in servers.items() if _asks(server)},
        "features": {name: False for name in ("apps", "plugins") if _asks(settings.get(name))},
    }


def _asks(settings: object) -> bool:
    """With full access it would say yes by itself, so what the user wants to be asked about is taken away."""
    return any(mode in ("prompt", "writes") for mode in texts_under(settings, r"\w*approval_mode"))


def _unasked_tools(server: Json) -> Json:
    tools = section(server, "tools")
    left = {"disabled_tools": [*server.get("disabled_tools", ()), *(it for it in tools if _asks(tools[it]))]}
    if _asks(server | {"tools": {}}):
        named = (it for it in tools if "approval_mode" in section(tools, it))
        left["enabled_tools"] = [it for it in named if it in server.get("enabled_tools", tools)]
    return left


def _adopt(home: Home, ids: Sequence[str]) -> None:
    for each in ids:
        home.copy_in(f"sessions/*/*/*/rollout-*{each}*")


PRESET = Preset("Codex", "@openai/codex", program, ADAPTER)
