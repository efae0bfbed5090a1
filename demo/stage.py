"""A throwaway service and a copy of the sample project, both gone afterwards."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from app.core.failures import Fault
from app.home import Home
from app.settings import Settings

SAMPLE = Path(__file__).with_name("sample-project")
PROGRAMS = Path(sys.executable).parent


@dataclass(frozen=True)
class Stage:
    home: Home
    project: Path
    environ: dict[str, str]

    def run(self, *argv: str) -> int:
        with subprocess.Popen(argv, cwd=self.project, env=self.environ, stdin=subprocess.DEVNULL) as process:
            try:
                return process.wait()
            finally:
                process.kill()

    def verdicts(self) -> list[str]:
        """The reviewer's decisions in the only session so far, as a listener gets them."""
        url = json.loads(self.home.service_file.read_text())["url"]
        login = {"Authorization": f"Bearer {self.home.token()}"}
        with httpx.Client(base_url=f"{url}/v1", headers=login, trust_env=False, timeout=30) as api:
            (session,) = api.get("/sessions").json()["items"]
            after, types = 0, []
            while after is not None:
                page = api.get(f"/sessions/{session['id']}/frames", params={"after": after}).json()
                types += [frame["type"] for frame in page["items"]]
                after = page["next"]
        return [each for each in types if each.startswith("autopilot_") and each != "autopilot_review_start"]


@contextmanager
def staged(model: Settings) -> Iterator[Stage]:
    """Takes only the model and the sandbox from the settings: never their servers, agent or webhooks."""
    with tempfile.TemporaryDirectory(prefix="autopilot-demo-") as folder:
        home, project = Home(Path(folder, "service")), Path(folder, "bill")
        shutil.copytree(SAMPLE, project, ignore=shutil.ignore_patterns("__pycache__"))
        home.create()
        home.settings_file.write_text(_settings_text(model, project), encoding="utf-8")
        keys = {table.api_key_env for table in model.models.values()}
        environ = {
            name: value
            for name, value in os.environ.items()
            if name in keys or not name.startswith("AUTOPILOT_")
        }
        environ["AUTOPILOT_HOME"] = str(home.path)
        environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        bypassed = f"{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')},127.0.0.1".lstrip(",")
        environ |= dict.fromkeys(["no_proxy", "NO_PROXY"], bypassed)
        stage = Stage(home, project, environ)
        with _service(stage):
            yield stage


def _settings_text(model: Settings, project: Path) -> str:
    values = {"agent": "builtin", "model": model.model, "sandbox": model.sandbox, "port": 0}
    lines = _toml({**values, "workspace_roots": [str(project)]})
    if table := model.models.get(model.model or ""):
        lines += [f"[models.{json.dumps(model.model)}]", *_toml(table.model_dump(exclude_none=True))]
    return "\n".join(lines)


def _toml(values: dict[str, object]) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]


@contextmanager
def _service(stage: Stage) -> Iterator[None]:
    """Our own child, unlike a service that `autopilot run` starts, so that it can always be stopped."""
    with stage.home.log_file.open("w") as log:
        launcher = subprocess.Popen(
            [PROGRAMS / "autopilot", "up"],
            env=stage.environ,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        while not stage.home.service_file.exists():
            if launcher.poll() is not None:
                raise Fault(f"The service did not start:\n{stage.home.log_file.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        impatience = signal.signal(signal.SIGINT, signal.SIG_IGN)
        launcher.send_signal(signal.SIGINT)
        launcher.wait()
        signal.signal(signal.SIGINT, impatience)
