"""docker-compose.yml, as Compose resolves it, run as processes on loopback. No Docker engine is used."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import pytest
import redis

from app.programs import find_or_install
from scripts.install_programs import postgres_folder
from tests.support.model_server import ModelServer
from tests.support.real_agents import private_environ
from tests.support.servers import free_port
from tests.support.service import TOKEN, Client, Session
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
SECRETS = {"AUTOPILOT_TOKEN": TOKEN, "REDIS_PASSWORD": "redis-secret", "POSTGRES_PASSWORD": "sql-secret"}
WORKERS = {"default": "worker", "second": "second-worker"}
IMAGE_FILES = {
    "/opt/autopilot/bin/python": sys.executable,
    "/opt/autopilot/worker_health.py": str(ROOT / "scripts/worker_health.py"),
}
IMAGE_FOLDERS = ("/var/lib/autopilot", "/home/autopilot", "/workspaces")
# PostgreSQL refuses to run as root.
NOT_ROOT = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []

MODEL_KEY = "a-dummy-key"
SETTINGS = """
[agents.greeter]
kind = "command"
command = ["sh", "-c", "echo hello | tee hi.txt"]

[models.local]
base_url = "{model.base_url}"
name = "any"
api_key_env = "LOCAL_KEY"
"""


def compose_config(folder, variables):
    """With `.env` made as the docs say: the example, filled in."""
    shutil.copy(ROOT / "docker-compose.yml", folder)
    filled = "".join(f"{name}={value}\n" for name, value in variables.items())
    (folder / ".env").write_text((ROOT / ".env.example").read_text() + filled)
    command = [find_or_install("docker-compose", "docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


def resolved_services(folder, **variables):
    result = compose_config(folder, {**SECRETS, "COMPOSE_PROFILES": "second-pool", **variables})
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


class Container:
    """A service's own command and variables. Only its paths, host names and ports are replaced."""

    def __init__(self, root, name, service, ports):
        self.service, self.folder = service, root / "containers" / name
        self.folder.mkdir(parents=True)
        self.log_file = self.folder / "log"
        self.paths = {each: self.folder / each.lstrip("/") for each in IMAGE_FOLDERS}
        mounts = service.get("volumes", [])
        self.paths |= {each["target"]: root / each["source"] for each in mounts if each["type"] == "volume"}
        for path in self.paths.values():
            path.mkdir(parents=True, exist_ok=True)
        for bound in (each for each in mounts if each["type"] == "bind"):
            folder, _, file = bound["target"].rpartition("/")
            shutil.copy(bound["source"], self.paths[folder] / file)

        hosts = {"0.0.0.0": "127.0.0.1", "@redis:": "@127.0.0.1:", "@postgres:": "@127.0.0.1:"}
        self._replacements = {**self.paths, **IMAGE_FILES, **hosts, **ports, "$$": "$"}
        image = private_environ(self.folder)
        servers = [find_or_install("redis-server", "redis-server").parent, postgres_folder()]
        self.environ = {
            "PATH": os.pathsep.join(map(str, [image["PATH"], *servers])),
            "XDG_CACHE_HOME": f"{image['HOME']}/.cache",
            "LANG": image["LANG"],
        } | {name: self._here(value) for name, value in service["environment"].items()}

    def _here(self, text):
        pattern = "|".join(map(re.escape, sorted(self._replacements, key=len, reverse=True)))
        return re.sub(pattern, lambda found: str(self._replacements[found[0]]), text)

    @contextmanager
    def running(self):
        command = [self._here(word) for word in self.service["command"]]
        if command[0] == "postgres":
            self._make_database()
            command = NOT_ROOT + command
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environ, stdout=log, stderr=log, start_new_session=True
            )
        try:
            yield
        finally:
            with suppress(ProcessLookupError):  # a killed PostgreSQL would leave its shared memory behind
                os.killpg(self.process.pid, signal.SIGQUIT if "postgres" in command else signal.SIGKILL)
            self.process.wait()

    def _make_database(self):
        """What the PostgreSQL image's entry point does on its first start."""
        variables, password = self.environ, self.folder / "password"
        password.write_text(variables["POSTGRES_PASSWORD"])
        login = ["-U", variables["POSTGRES_USER"], "-A", "scram-sha-256", f"--pwfile={password}"]
        quietly = {"env": variables, "check": True, "capture_output": True, "text": True}
        subprocess.run([*NOT_ROOT, "initdb", *login, "--no-sync"], **quietly)
        with Path(variables["PGDATA"], "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
        creation = f"CREATE DATABASE {variables['POSTGRES_DB']}"
        subprocess.run([*NOT_ROOT, "postgres", "--single", "postgres"], input=creation, **quietly)

    def check_health(self):
        kind, *words = map(self._here, self.service["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run(command, cwd=self.folder, env=self.environ, capture_output=True, text=True)

    def await_condition(self, condition):
        if condition == "service_completed_successfully":
            assert self.process.wait(60) == 0, self.log_file.read_text()
        else:
            eventually(lambda: self.process.poll() is not None or self.check_health().returncode == 0, 60)
            assert self.process.poll() is None, self.log_file.read_text()


class Deployment(Client):
    def __init__(self, root, model):
        (root / "autopilot.toml").write_text(SETTINGS.format(model=model))
        chosen = {"AUTOPILOT_AGENT": "greeter", "AUTOPILOT_MODEL": "local", "LOCAL_KEY": MODEL_KEY}
        services = resolved_services(root, SETTINGS_FILE="./autopilot.toml", **chosen)
        self.ports = {inside: free_port() for inside in ("6379", "5432", "8642", "8643")}
        self.containers = {name: Container(root, name, each, self.ports) for name, each in services.items()}
        super().__init__(self.published("web"))

    def published(self, name):
        (port,) = self.containers[name].service["ports"]
        return f"http://127.0.0.1:{self.ports[str(port['target'])]}"

    @contextmanager
    def up(self):
        needs = {name: each.service.get("depends_on", {}) for name, each in self.containers.items()}
        with self.http, ExitStack() as started:
            for name in TopologicalSorter(needs).static_order():
                for needed, dependency in needs[name].items():
                    self.containers[needed].await_condition(dependency["condition"])
                started.enter_context(self.containers[name].running())
            for container in self.containers.values():
                if "healthcheck" in container.service:
                    container.await_condition("service_healthy")
            yield self


def review(request):
    assert request.headers["authorization"] == f"Bearer {MODEL_KEY}"
    return "ALL_CLEAR"


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    root = tmp_path_factory.mktemp("compose")
    with ModelServer(review) as model, Deployment(root, model).up() as running:
        yield running


@pytest.mark.parametrize("secret", SECRETS)
def test_a_missing_secret_is_refused_by_name(tmp_path, secret):
    result = compose_config(tmp_path, {name: SECRETS[name] for name in SECRETS.keys() - {secret}})
    assert result.returncode
    assert secret in result.stderr


def test_nothing_runs_as_root_or_is_published_beyond_loopback(tmp_path):
    services = resolved_services(tmp_path)
    assert {each["user"] for each in services.values()} == {"autopilot", "postgres", "redis"}
    assert all(each["cap_drop"] == ["ALL"] and not each.get("privileged") for each in services.values())
    published = {name: port["host_ip"] for name, each in services.items() for port in each.get("ports", [])}
    assert published == {"web": "127.0.0.1", "flower": "127.0.0.1"}


def test_only_workers_have_dockers_limits_lifted_for_the_sandbox(tmp_path):
    lifted = {"seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"}
    for name, service in resolved_services(tmp_path).items():
        assert lifted & set(service["security_opt"]) == (lifted if name in WORKERS.values() else set())


@pytest.mark.parametrize("pool", WORKERS)
def test_each_pool_runs_diffs_and_deletes_a_session_on_its_own_disk(deployment, pool):
    def pools_with_its_files():
        homes = {each: deployment.containers[WORKERS[each]].paths["/var/lib/autopilot"] for each in WORKERS}
        return [each for each, home in homes.items() if (home / "sessions" / session.id).exists()]

    folder = deployment.containers[WORKERS[pool]].paths["/workspaces"] / "project"
    folder.mkdir()
    session = Session(deployment, folder, pool=pool, checks=["grep hello hi.txt"])

    turn = session.run()

    assert turn["outcome"] == "done", turn
    assert "+hello" in deployment.get(f"{session.path}/diff", turn_id=turn["id"])
    assert pools_with_its_files() == [pool]
    deployment.call("DELETE", session.path, expect=204)
    deployment.call("GET", session.path, expect=404)
    assert pools_with_its_files() == []


def test_a_missing_folder_is_refused_at_once_or_by_the_other_pools_worker(deployment):
    default, second = (deployment.containers[each].paths["/workspaces"] / "gone" for each in WORKERS.values())

    assert "does not exist" in deployment.post("/sessions", 422, workspace=str(default))["detail"]
    turn = Session(deployment, second, pool="second").run()
    assert turn["outcome"] == "error"
    assert "does not exist" in turn["reason"]


def test_redis_the_api_and_flower_want_their_secrets(deployment):
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://127.0.0.1:{deployment.ports['6379']}").ping()
    for url in (f"{deployment.url}/v1/sessions", f"{deployment.published('flower')}/metrics"):
        assert httpx.get(url, trust_env=False).status_code == 401
        assert httpx.get(url, headers=deployment.headers, trust_env=False).status_code == 200


def test_a_worker_stops_cleanly_and_is_then_unhealthy(deployment):
    worker = deployment.containers["second-worker"]
    worker.process.terminate()
    assert worker.process.wait(60) == 0
    assert "No worker on this host answers for second" in worker.check_health().stderr
