"""opencode."""

import re
import shutil
from pathlib import Path

from app.agents.presets.preset import Preset, user_folder, variables
from app.agents.program import Program, Role
from app.core.hosts import Hosts, hosts_of_urls, parse_hosts
from app.sandbox.network.defaults import WELL_KNOWN_PROVIDERS

# It picks its provider as it runs. Its own hosts serve its list of models, and the models that it sells.
HOSTS = (*WELL_KNOWN_PROVIDERS, *parse_hosts("opencode.ai", "models.opencode.ai", "api.opencode.ai"))


def program(role: Role) -> Program:
    """It speaks the protocol itself. A second version would migrate the user's database under them."""
    config = user_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    state = [
        user_folder("XDG_DATA_HOME", ".local/share") / "opencode",
        user_folder("XDG_STATE_HOME", ".local/state") / "opencode",
    ]
    for folder in state:
        folder.mkdir(parents=True, exist_ok=True)
    env = variables(r"OPENCODE_\w+|XDG_(CONFIG|DATA|STATE)_HOME")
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
        env=env | variables("|".join(keys)) | {"OPENCODE_DISABLE_AUTOUPDATE": "1"},
        writable=state,
        # One by one, so that the folder is the sandbox's own: opencode insists on writing in it.
        readable=[*config.glob("*"), *named],
        frozen=[state[0] / "bin"],
        hosts=Hosts(hosts_of_urls(settings), HOSTS),
        usage="last call",
        login="Run `opencode auth login`",
    )


PRESET = Preset("opencode", "opencode-ai", program, counts_tokens=False)
