"""Private, pinned copies of Claude Code, Codex and opencode, set up to reach nothing but a scripted model.

    with offline("opencode"), ModelServer(script) as server:  # skips without Node, unless CI=true
        real = real_agent("opencode", tmp_path, server.url)
        subprocess.Popen(["autopilot", "up"], env=real.environ | {"AUTOPILOT_HOME": ...})
        ...  # create a session with `real.options`; script the model with `real.shell` and `real.write`

`environ` is the service's whole environment: a new HOME, a dummy key, telemetry off, and a PATH on which this
copy is the only agent. No setting is needed, since the presets find the agent as they would a user's.
Each agent also asks its model for titles: a script should answer `is_side_call` requests with any text.
The copies are kept between runs in the programs folder, where the service keeps its adapters.
"""

import ctypes
import fcntl
import json
import os
import shlex
import shutil
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from app import npm
from app.agents.presets import PRESETS
from app.programs import programs_folder
from scripts.agent_commands import agent_command
from tests.support.model_server import Call, Request
from tests.support.servers import free_port

CODEX_MODEL = "gpt-5.4"
KEY = "dummy-key-for-the-scripted-model"
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


@dataclass(frozen=True)
class RealAgent:
    name: str
    environ: dict[str, str]
    options: dict[str, Any]  # of a session, as POST /sessions takes them

    def shell(self, command: str) -> Call:
        return {
            "claude": Call("Bash", command=command),
            "codex": Call("exec_command", cmd=command),
            "opencode": Call("bash", command=command, description="Run it"),
            "qwen": Call("run_shell_command", command=command),
        }[self.name]

    def write(self, path: Path, content: str) -> Call:
        """Claude Code and opencode may refuse to replace a file that they have not read: use `shell`."""
        return {
            "claude": Call("Write", file_path=str(path), content=content),
            "codex": self.shell(f"printf %s {shlex.quote(content)} > {shlex.quote(str(path))}"),
            "opencode": Call("write", filePath=str(path), content=content),
        }[self.name]


def is_side_call(request: Request) -> bool:
    """Codex offers its tools even then, but to another model."""
    return not request.tools or (request.wire == "responses" and request.model != CODEX_MODEL)


@contextmanager
def offline(name: str) -> Iterator[None]:
    """Install the agent. Then, where that is allowed, give this thread and all it starts only a new loopback.

    Enter it before changing this process's environment, and start the servers inside it.
    """
    _install(name)
    with own_loopback():
        yield


@contextmanager
def own_loopback() -> Iterator[bool]:
    """Yields whether that was allowed."""
    libc, private = ctypes.CDLL(None), False
    with ExitStack() as restore:
        if sys.platform == "linux":
            before = restore.enter_context(open("/proc/thread-self/ns/net"))
            if private := libc.unshare(CLONE_NEWNET) == 0:
                restore.callback(libc.setns, before.fileno(), CLONE_NEWNET)
                with socket.socket() as control:
                    fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        yield private


def real_agent(name: str, folder: Path, model_url: str) -> RealAgent:
    environ = private_environ(folder)
    home, commands = Path(environ["HOME"]), folder / "agent-bin"
    commands.mkdir()
    (commands / name).symlink_to(_install(name))
    (commands / "node").symlink_to(npm.node())
    environ |= {
        "PATH": f"{commands}{os.pathsep}{environ['PATH']}",
        # Anything that tries to leave the machine goes to a proxy that is not there.
        **dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://127.0.0.1:{free_port()}"),
        **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost"),
    }
    own = {"claude": _claude, "codex": _codex, "opencode": _opencode, "qwen": _qwen}[name](home, model_url)
    # In a run of seconds, Bun's optimising compilers only cost time.
    env = {"npm_config_offline": "true", "BUN_JSC_useDFGJIT": "0", "BUN_JSC_useOMGJIT": "0"}
    return RealAgent(name, environ | own, {"agent": name, "env": env})


def private_environ(folder: Path) -> dict[str, str]:
    """An environment with no agent, login or key in it. Only the installed programs are shared."""
    home = folder / "agent-home"
    cache = home / ("Library/Caches" if sys.platform == "darwin" else ".cache") / "autopilot"
    cache.mkdir(parents=True)
    programs_folder().mkdir(parents=True, exist_ok=True)
    (cache / "programs").symlink_to(programs_folder())
    return {"HOME": str(home), "PATH": _path_without_agents(folder), "LANG": "C.UTF-8"}


def _path_without_agents(folder: Path) -> str:
    """This Python and the system's tools. A system folder that holds an agent is mirrored without it."""
    entries = []
    for each in dict.fromkeys(map(os.path.realpath, [Path(sys.executable).parent, "/usr/bin", "/bin"])):
        entry = Path(each)
        if any((entry / name).exists() for name in PRESETS):
            entry = folder / f"tools-{len(entries)}"
            entry.mkdir(exist_ok=True)
            for tool in Path(each).iterdir():
                if tool.name not in PRESETS and not (entry / tool.name).is_symlink():
                    (entry / tool.name).symlink_to(tool)
        entries.append(str(entry))
    return os.pathsep.join(entries)


def _install(name: str) -> Path:
    """The vendor's CLI. For Claude Code and Codex it is the one that the adapter brings."""
    if not shutil.which("node") and os.environ.get("CI", "").lower() not in ("true", "1"):
        pytest.skip(f"{PRESETS[name].title} needs Node, which is not on PATH")
    npm.node()
    return agent_command(name)


def _claude(home: Path, model_url: str) -> dict[str, str]:
    (home / ".claude.json").write_text('{"hasCompletedOnboarding": true}')
    switches = (
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    )
    model = {"ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_MAX_RETRIES": "0"}
    return model | dict.fromkeys(switches, "1")


def _codex(home: Path, model_url: str) -> dict[str, str]:
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(f"""
        model = "{CODEX_MODEL}"
        model_provider = "scripted"
        check_for_update_on_startup = false
        web_search = "disabled"
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}

        [model_providers.scripted]
        name = "scripted"
        base_url = "{model_url}/v1"
        wire_api = "responses"
        env_key = "SCRIPTED_KEY"
        request_max_retries = 0
        stream_max_retries = 0
    """)
    return {"SCRIPTED_KEY": KEY}


def _opencode(home: Path, model_url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model_url}/v1", "apiKey": "{env:SCRIPTED_KEY}"},
        "models": {
            "agent": {"cost": {"input": 1, "output": 5}, "limit": {"context": 200_000, "output": 8000}}
        },
    }
    config = {"model": "scripted/agent", "provider": {"scripted": provider}, "share": "disabled"}
    config |= dict.fromkeys(["autoupdate", "lsp", "formatter"], False)
    (home / ".config" / "opencode").mkdir(parents=True)
    (home / ".config" / "opencode" / "opencode.json").write_text(json.dumps(config))
    off = ("MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS")
    return {"SCRIPTED_KEY": KEY, "OPENCODE_PURE": "1"} | {f"OPENCODE_DISABLE_{each}": "1" for each in off}


def _qwen(home: Path, model_url: str) -> dict[str, str]:
    once = {"maxRetries": 0, "retryInitialDelayMs": 1, "retryMaxDelayMs": 1}
    model = {"id": "agent", "baseUrl": f"{model_url}/v1", "envKey": "SCRIPTED_KEY", "generationConfig": once}
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "model": {"name": "agent"},
        "modelProviders": {"openai": [model]},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    (home / ".qwen").mkdir()
    (home / ".qwen" / "settings.json").write_text(json.dumps(settings))
    return {"SCRIPTED_KEY": KEY}
