"""opencode. It speaks the protocol itself, so the user's own copy runs."""

import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from app.agents.home import Home
from app.agents.login import Login
from app.agents.presets import users_files
from app.agents.presets.preset import Preset, Use
from app.agents.presets.users_files import Json, merged, read_settings, section, texts_under
from app.agents.program import Program
from app.core.failures import Fault
from app.core.hosts import Hosts, hosts_of_settings, parse_hosts
from app.core.performer import Payer
from app.sandbox.network.defaults import WELL_KNOWN_PROVIDERS
from app.search_path import trusted_program

FILES = ("opencode.json", "opencode.jsonc")
DATABASE = "opencode.db"
LOGINS = (
    Login("auth.json", ("access", "refresh", "expires")),
    Login("mcp-auth.json", ("accessToken", "refreshToken", "expiresAt")),
)
HOSTED = "opencode"  # its makers' provider, whose free models it falls back on
OTHER_KEYS = {"google": r"GEMINI_API_KEY|GOOGLE_GENERATIVE_AI_API_KEY", "amazon-bedrock": r"AWS_\w+"}
# It picks its provider as it runs. Its own hosts serve its list of models, and the models that it sells.
HOSTS = (*WELL_KNOWN_PROVIDERS, *parse_hosts("opencode.ai", "models.opencode.ai", "api.opencode.ai"))
NO_MODEL = (
    "No model is chosen for opencode, and it would send your code to a free hosted one. "
    'Pick one in opencode, set "model" in opencode.json, or pass --model.'
)


def program(use: Use) -> Program:
    config = use.users_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    data = use.users_folder("XDG_DATA_HOME", ".local/share") / "opencode"
    env = use.variables(r"OPENCODE_\w+|XDG_(CONFIG|DATA|STATE)_HOME")
    named = [Path(env[name]) for name in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR") if env.get(name)]
    folders = [config, Path.home() / ".opencode", *filter(Path.is_dir, named)]
    files = [config / "config.json", *(each / name for each in folders for name in FILES), *named]
    given = users_files.parse_settings(env.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
    users = merged(*map(read_settings, files), given)
    project = merged(*map(read_settings, use.project_files(*FILES, *(f".opencode/{it}" for it in FILES))))
    settings = merged(users, project, given)

    model = _chosen_model(use, settings)
    own = merged(given, _models(use, settings, project, model), _restrictions(use, settings))
    # A project's settings could name any variable or file, so only the user's are taken at their word.
    text = json.dumps(users)
    keys = re.findall(r"\{env:(\w+)\}", text)
    for provider in {each.partition("/")[0] for each in (model, *texts_under(users, r"\w*model"))}:
        keys.append(OTHER_KEYS.get(provider, re.sub(r"\W", "_", provider.upper()) + "_API_KEY"))
    shown = [
        # One by one, so that the folders are the sandbox's own: opencode insists on writing in them.
        *(each for folder in folders for each in folder.glob("*")),
        *filter(Path.is_file, named),
        *users_files.named_scripts(texts_under(users, "command|plugin")),
        *users_files.named_files([*texts_under(users, "instructions"), *re.findall(r"\{file:(.+?)\}", text)]),
    ]
    home = Home(
        use.home(".opencode"),
        data,
        users_files.with_link_targets(shown, use.host.path),
        kept=use.kept(DATABASE, f"{DATABASE}-wal"),
        logins=LOGINS if use.host.sandboxed else (),
        adopt=_adopt,
    )
    env |= use.variables("|".join(keys)) | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(own | {"snapshot": False}),  # they would not outlast the run
        "OPENCODE_DB": str(home.folder / DATABASE),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }
    return Program(
        "opencode",
        [trusted_program("opencode") or "opencode", "acp"],
        env=env,
        links={data: home.folder},  # the only variable that moves it would move other tools' data too
        frozen=use.project_settings(*FILES),
        hosts=Hosts(hosts_of_settings([users, section(project, "provider")]), HOSTS),
        paid_by=_payer(data, model, has_key=bool(use.variables("|".join(keys)))),
        asks_by_rule=True,
        usage="last call",
        login="Run `opencode auth login`",
    ).with_home(home)


def _chosen_model(use: Use, settings: Json) -> str:
    agent = section(settings, "agent", settings.get("default_agent", "build"))
    if model := use.model or settings.get("model") or agent.get("model"):
        return re.sub(r"\{env:(\w+)\}", lambda name: use.environ.get(name[1], ""), str(model))
    match read_settings(use.users_folder("XDG_STATE_HOME", ".local/state") / "opencode" / "model.json"):
        case {"recent": [{"providerID": str(provider), "modelID": str(name)}, *_]}:
            return f"{provider}/{name}"  # picked in its interface
    raise Fault(NO_MODEL)


def _payer(data: Path, model: str, has_key: bool) -> Payer | None:
    saved = section(read_settings(data / "auth.json"), model.partition("/")[0]).get("type")
    return "login" if saved == "oauth" else "key" if saved or has_key else None


def _models(use: Use, settings: Json, project: Json, model: str) -> Json:
    """The settings that hold it to this model."""
    own: Json = {"model": model}
    if use.role == "review":  # it starts elsewhere, and so finds no project
        own["provider"] = section(project, "provider")
    if not any(each.startswith(f"{HOSTED}/") for each in (model, *texts_under(settings, r"\w*model"))):
        own["disabled_providers"] = [*settings.get("disabled_providers", ()), HOSTED]
    return own


def _restrictions(use: Use, settings: Json) -> Json:
    """Its last matching rule wins, and a key that the user has keeps its place: hence the wildcards."""
    rules: Json = {}
    own: Json = {"experimental": {"continue_loop_on_deny": True}}
    if use.role != "work":
        own["mcp"] = {name: {"enabled": False} for name in section(settings, "mcp")}
    if use.must_restrain_itself:
        rules |= dict.fromkeys(("bash*", "edit*", "task*"), "deny")
    # By default it asks before it looks outside the workspace, and every request is refused.
    general = settings.get("permission", {})
    has_say = isinstance(general, str) or "*" in general or "external_directory" in json.dumps(settings)
    if not has_say:
        rules["external_directory"] = "allow"
    elif use.role == "review":
        rules["external_director?"] = {f"{use.host.path}/*": "allow"}
    agents = {"build", "plan", "general", "explore", *section(settings, "agent")}
    theirs = {name: _asks_denied(section(settings, "agent", name).get("permission", {})) for name in agents}
    own["permission"] = _asks_denied(general)
    return own | {"agent": {name: {"permission": merged(theirs[name], rules)} for name in sorted(agents)}}


def _asks_denied(rules: object) -> Json:
    """Overrides for the rules that ask. A request would be refused, but opencode can miss the answer."""
    table = rules if isinstance(rules, dict) else {"*": rules}
    found = {
        name: _asks_denied(it) if isinstance(it, dict) else it == "ask" and "deny"
        for name, it in table.items()
    }
    return {name: rule for name, rule in found.items() if rule}


def _adopt(home: Home, ids: Sequence[str]) -> None:
    """Its tables, with the rows of these conversations alone. If that fails, they get a transcript."""
    users, ours = home.original / DATABASE, home.folder / DATABASE
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(ours.as_uri(), uri=True, autocommit=True)) as database,
    ):
        database.execute("ATTACH ? AS users", [f"{users.as_uri()}?mode=ro"])
        database.execute("BEGIN")
        schema = "SELECT type, name, sql FROM users.sqlite_schema WHERE sql > '' AND name NOT LIKE 'sqlite%'"
        for kind, name, sql in database.execute(f"{schema} ORDER BY rowid").fetchall():
            database.execute(sql)
            if kind == "table":
                columns = [row[1] for row in database.execute(f'PRAGMA main.table_info("{name}")')]
                copy = (
                    f'INSERT INTO main."{name}" SELECT * FROM users."{name}" WHERE {_wanted(name, columns)}'
                )
                database.execute(f"WITH ids AS (SELECT value FROM json_each(?)) {copy}", [json.dumps(ids)])
        database.execute("COMMIT")


def _wanted(table: str, columns: Sequence[str]) -> str:
    if table == "project":
        return "id IN (SELECT project_id FROM users.session WHERE id IN ids)"
    key = (
        "id"
        if table == "session"
        else next((it for it in ("session_id", "aggregate_id") if it in columns), None)
    )
    return f"{key} IN ids" if key else str(table.endswith("migration"))


PRESET = Preset("opencode", "opencode-ai", program, counts_tokens=False)
