"""Qwen Code. It speaks the protocol itself, so the user's own copy runs."""

import json
import re

from app.agents.home import Home
from app.agents.login import Login
from app.agents.presets import users_files
from app.agents.presets.preset import Preset, Use
from app.agents.presets.users_files import Json, merged, read_settings, section, texts_under
from app.agents.program import Program
from app.core.hosts import Hosts, hosts_of_settings, hosts_of_urls, parse_hosts
from app.search_path import trusted_program

SETTINGS = (".env", "trustedFolders.json", "hooks", "commands", "agents", "skills", "extensions", "rules")
LOGIN = Login("oauth_creds.json", ("access_token", "refresh_token", "expiry_date"))
HOSTS = parse_hosts("chat.qwen.ai", "portal.qwen.ai", "dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com")
MEMORIES = ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill")


def program(use: Use) -> Program:
    original = use.users_folder("QWEN_HOME", ".qwen")
    settings = read_settings(original / "settings.json")
    shown = [
        *users_files.entries(original, SETTINGS),
        *users_files.imported([original / "QWEN.md"]),
        *users_files.named_scripts(texts_under(settings, "command|args")),
    ]
    home = Home(
        use.home(".qwen"),
        original,
        users_files.with_link_targets(shown, use.host.path),
        {"settings.json": json.dumps(merged(settings, _restrictions(use, settings)))},
        use.kept("projects"),
        [LOGIN],
    )
    auth = section(settings, "security", "auth").get("selectedType")
    keys = list(map(re.escape, texts_under(settings, "envKey")))
    if not keys and auth != "qwen-oauth":
        keys = [rf"{re.escape(str(auth or 'openai').upper())}_(API_KEY|BASE_URL|MODEL)"]
    env = use.variables("|".join(["QWEN_MODEL", *keys]))
    servers = [] if use.role == "work" else ["--allowed-mcp-server-names", "none"]
    endpoints = hosts_of_settings(settings) + hosts_of_urls(
        *re.findall(r"(?m)^\w+_BASE_URL=.*", users_files.text_of(original / ".env"))
    )
    return Program(
        "qwen",
        [trusted_program("qwen") or "qwen", "--acp", *servers],
        env=env | {"QWEN_HOME": str(home.folder), "QWEN_RUNTIME_DIR": str(home.folder)},
        frozen=[home.folder / "settings.json", *use.project_settings(".mcp.json")],
        hosts=Hosts(endpoints, HOSTS),
        paid_by="login" if auth == "qwen-oauth" else "key",
        work_mode="default",
        submits_plans=True,
        saves_late=True,
        exit_grace_s=10,
        usage="as it goes",
        login="Run `qwen` and log in with /auth",
    ).with_home(home)


def _restrictions(use: Use, settings: Json) -> Json:
    """A request does not say whether an `ask` rule made it, so those rules deny."""
    layers = [settings, *map(read_settings, use.project_files(".qwen/settings.json"))]
    denied = list(texts_under([section(each, "permissions") for each in layers], "ask|deny"))
    if use.must_restrain_itself:
        denied += ["Bash", "Edit", "Write", "monitor"]
    return {
        "permissions": {"deny": denied},
        "memory": dict.fromkeys(MEMORIES, False),
        "general": {"enableAutoUpdate": False},
    }


PRESET = Preset("Qwen Code", "@qwen-code/qwen-code", program, counts_cost=False)
