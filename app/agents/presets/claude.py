"""Claude Code."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from app.agents.home import Home
from app.agents.login import Login
from app.agents.presets import users_files
from app.agents.presets.preset import Preset, Use, adapter_command
from app.agents.presets.users_files import Json, read_settings, section, texts_under
from app.agents.program import Program
from app.core.hosts import Hosts, hosts_of_settings, hosts_of_urls, parse_hosts
from app.core.performer import Payer
from app.sandbox.network.defaults import PROVIDER_HOSTS

ADAPTER = ("@agentclientprotocol/claude-agent-acp", "0.119.2")

SETTINGS = (
    *("settings.json", "settings.local.json", "remote-settings.json", "policy-limits.json", "hooks"),
    *("commands", "agents", "skills", "plugins", "rules", "output-styles", "workflows", "scripts"),
)
LOGIN = Login(".credentials.json", ("accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"))
MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
TELEMETRY_AND_UPDATES = parse_hosts(
    "http-intake.logs.us5.datadoghq.com", "browser-intake-us5-datadoghq.com", "downloads.claude.ai"
)
RESULTS = [{"type": "result"}]  # after a resume, only these messages count the tokens of subagents
HOOK_EVENTS = [{"type": "system", "subtype": each} for each in ("hook_started", "hook_response")]
PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
READING_TOOLS = ("Read", "Grep", "Glob", "WebFetch", "WebSearch", "Agent", "Skill")
PLANNING_TOOLS = ("Write", "Edit", "ExitPlanMode")  # a plan is a file in its own folder


def program(use: Use) -> Program:
    original = use.users_folder("CLAUDE_CONFIG_DIR", ".claude")
    settings, account = read_settings(original / "settings.json"), _account(use, original)
    env = use.variables(r"(ANTHROPIC|CLAUDE|DISABLE)_\w+|MAX_THINKING_TOKENS|API_TIMEOUT_MS")
    for name in use.variables(r"CLAUDE_CODE_(ENTRYPOINT|EXECUTABLE|SSE_PORT|\w*SESSION\w*)"):
        del env[name]  # of a Claude Code that started the service
    subscribed = _has_subscription(use, original, account)
    if subscribed and "ANTHROPIC_API_KEY" not in use.given:
        env.pop("ANTHROPIC_API_KEY", None)  # it would take the key, which may be there for the reviewer
    setup = use.environ | section(settings, "env")
    # The gate has to know a proxy that only its settings name.
    env |= {name: str(it) for name, it in section(settings, "env").items() if name.upper() in PROXY_VARIABLES}
    cloud_env, cloud_files = _cloud(use, setup)
    in_keychain = sys.platform == "darwin" or not use.host.sandboxed
    if in_keychain:  # or wherever the user's own Claude Code keeps it
        env.setdefault("CLAUDE_SECURESTORAGE_CONFIG_DIR", use.environ.get("CLAUDE_CONFIG_DIR", ""))
    home = Home(
        use.home(".claude"),
        original,
        users_files.with_link_targets(_shown(original, settings, account), use.host.path),
        {"settings.json": json.dumps(settings), ".claude.json": json.dumps(account)},
        use.kept("projects", "plans", "tasks"),
        [] if in_keychain else [LOGIN],
        _adopt,
    )
    own = {
        "CLAUDE_CONFIG_DIR": str(home.folder),
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # memories are instructions that it writes for itself
        "DISABLE_AUTOUPDATER": "1",
    }
    options = _restrictions(use, original) | {"includeHookEvents": True}
    argv, readable = adapter_command(*ADAPTER)
    return Program(
        "claude",
        argv,
        env=env | cloud_env | own,
        readable=[*readable, *cloud_files],
        frozen=[home.folder / "settings.json", *use.project_settings(".mcp.json")],
        hosts=_hosts(setup, settings, account),
        paid_by=_payer(env | section(settings, "env") | settings, subscribed),
        session_setup={"claudeCode": {"options": options, "emitRawSDKMessages": RESULTS + HOOK_EVENTS}},
        work_mode="default",  # it asks, and is answered; its own "auto" may refuse or stall
        submits_plans=True,
        login="Run `claude` and log in, or set ANTHROPIC_API_KEY",
    ).with_home(home)


def _account(use: Use, original: Path) -> Json:
    """Its record of the user and their MCP servers, without what they did in other projects."""
    usual = (original if use.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
    account = read_settings(original / ".config.json") or read_settings(usual)
    projects = section(account, "projects")
    return account | {"projects": {it: projects[it] for it in projects if use.host.path.is_relative_to(it)}}


def _has_subscription(use: Use, original: Path, account: Json) -> bool:
    saved = section(read_settings(original / LOGIN.name), "claudeAiOauth").get("accessToken")
    in_keychain = sys.platform == "darwin" and "oauthAccount" in account
    return bool(saved or in_keychain or use.environ.get("CLAUDE_CODE_OAUTH_TOKEN"))


def _payer(setup: Json, subscribed: bool) -> Payer | None:
    """It prefers any key to a login."""
    keys = r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|apiKeyHelper|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)"
    if any(value not in ("", "0", None) for name, value in setup.items() if re.fullmatch(keys, name)):
        return "key"
    return "login" if subscribed else None


def _shown(original: Path, settings: Json, account: Json) -> list[Path]:
    # A helper is there to hand over a key, so the agent may see the files that it takes one from.
    helpers = users_files.named_files(texts_under(settings, r"\w+Helper|awsAuthRefresh|awsCredentialExport"))
    lines = [line for it in helpers if users_files.is_script(it) for line in users_files.script_lines(it)]
    return [
        *users_files.entries(original, SETTINGS),
        *users_files.imported([original / "CLAUDE.md", *original.glob("rules/*.md")]),
        *users_files.named_scripts(texts_under([settings, account], "command|args")),
        *helpers,
        *users_files.named_files(lines),
    ]


def _cloud(use: Use, setup: Mapping[str, str]) -> tuple[dict[str, str], list[Path]]:
    """The variables and files with which it logs in to Bedrock or Vertex."""
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    if setup.get("CLAUDE_CODE_USE_BEDROCK"):
        env |= use.variables(r"AWS_\w+")
        files |= {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}
        files |= {"AWS_WEB_IDENTITY_TOKEN_FILE": "~/.aws/sso/cache"}
    if setup.get("CLAUDE_CODE_USE_VERTEX"):
        env |= use.variables(r"CLOUD_ML_REGION|VERTEX_REGION_\w+|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_\w+)")
        files["GOOGLE_APPLICATION_CREDENTIALS"] = "~/.config/gcloud/application_default_credentials.json"
    return env, [Path(setup.get(name) or usual).expanduser().absolute() for name, usual in files.items()]


def _restrictions(use: Use, original: Path) -> Json:
    """Options of its SDK. A request does not say whether an `ask` rule made it, so those rules deny."""
    files = [
        *(original / name for name in ("settings.json", "remote-settings.json")),
        *(file for folder in MANAGED for file in Path(folder).glob("managed-settings*/*.json")),
        *(Path(folder, "managed-settings.json") for folder in MANAGED),
        *use.project_files(".claude/settings.json", ".claude/settings.local.json"),
    ]
    denied = list(texts_under([section(read_settings(file), "permissions") for file in files], "ask"))
    if use.role == "work":
        return {"settings": {"permissions": {"deny": denied}}}
    tools = [*READING_TOOLS, *(PLANNING_TOOLS if use.role == "plan" else ())]
    if use.must_restrain_itself:  # the user's `allow` rules would let it write without asking
        denied.append(f"Edit(/{re.sub(r'[][*?()]', '?', str(use.host.path))}/**)")
    else:
        tools.append("Bash")
    return {
        "settings": {"permissions": {"deny": [*denied, "mcp__*"]}},
        "tools": tools,
        "strictMcpConfig": True,
    }


def _adopt(home: Home, ids: Sequence[str]) -> None:
    for each in ids:
        home.copy_in(f"projects/*/{each}*")


def _hosts(env: Mapping[str, str], settings: Json, account: Json) -> Hosts:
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
    return Hosts(
        hosts_of_settings([settings.get("env"), account.get("mcpServers")]), public, TELEMETRY_AND_UPDATES
    )


PRESET = Preset("Claude Code", "@anthropic-ai/claude-code", program, ADAPTER)
