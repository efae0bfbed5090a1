"""The whole service as real processes under `autopilot up`, and a client for it."""

import itertools
import json
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import redis
from websockets.sync.client import connect

from app.home import Home
from tests.support.real_agents import private_environ
from tests.support.scripts import Script
from tests.support.servers import free_port
from tests.support.waiting import eventually

AUTOPILOT = str(Path(sys.executable).with_name("autopilot"))
TOKEN = "a-token-only-for-tests"

SETTINGS = """
agent = "scripted"
reviewer = "reviewer"
judge = "judge"
workspace_roots = [{root}]
{more}

[agents.scripted]
command = [{python}, "-I", "-S", {agent}, "{model.url}"]
writable = [{tools}]

[models.reviewer]
base_url = "{model.base_url}"
name = "reviewer"

[models.judge]
base_url = "{model.base_url}"
name = "judge"
"""


class Client:
    def __init__(self, url, token=TOKEN):
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx.Client(base_url=url, headers=self.headers, timeout=200, trust_env=False)

    def call(self, method, path, body=None, expect=None, **options):
        response = self.http.request(method, f"/v1{path}", json=body, **options)
        assert response.status_code == expect if expect else response.is_success, response.text
        return response.json() if "json" in response.headers.get("content-type", "") else response.text

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, expect=None, **body):
        return self.call("POST", path, body, expect)

    def items(self, path, **params):
        found = []
        while True:
            page = self.get(path, **params)
            found += page["items"]
            if page["next"] is None:
                return found
            params["cursor"] = page["next"]

    def socket(self, path, **options):
        options.setdefault("additional_headers", self.headers)
        return connect(f"ws{self.url.removeprefix('http')}/v1{path}", proxy=None, max_size=None, **options)

    def finished(self, turn):
        turn = self.get(f"/turns/{turn['id']}", wait=180)
        assert turn["status"] == "finished", turn
        return turn

    def goal_at_rest(self, goal, timeout=180):
        def at_rest():
            found = self.get(f"/goals/{goal['id']}")
            return found["status"] != "active" and found

        return eventually(at_rest, timeout)


class Session:
    def __init__(self, client, folder, **options):
        self.client, self.folder = client, folder
        self.id = client.post("/sessions", 201, workspace=str(folder), **options)["id"]
        self.path = f"/sessions/{self.id}"

    def view(self):
        return self.client.get(self.path)

    def post(self, action, expect=None, **body):
        return self.client.post(f"{self.path}/{action}", expect, **body)

    def send(self, prompt="Do the work.", **body):
        return self.post("turns", 202, prompt=prompt, **body)

    def run(self, prompt="Do the work.", **body):
        return self.client.finished(self.send(prompt, **body))

    def goal(self, intent="Reach the goal.", **body):
        return self.post("goals", 201, intent=intent, **body)

    def pursue(self, intent="Reach the goal.", **body):
        return self.client.goal_at_rest(self.goal(intent, **body))

    def turns(self):
        return self.client.items(f"{self.path}/turns")

    def frames(self, *types):
        return [
            each for each in self.client.items(f"{self.path}/frames") if not types or each["type"] in types
        ]

    def await_frame(self, kind, count=1):
        return eventually(lambda: self.frames(kind)[count - 1 :], what=kind)[0]

    def await_status(self, status):
        eventually(lambda: self.view()["status"] == status, what=status)

    def listen(self, after=0):
        return self.client.socket(f"{self.path}/ws?after={after}")


def receive_until(socket, kind):
    frames = []
    while not frames or frames[-1]["type"] != kind:
        frames.append(json.loads(socket.recv(60)))
    return frames


def processes_under(root):
    """Live processes whose folder or command line lies under `root`."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(f"{root}/" in part for part in (process.cwd() + "/", *process.cmdline())):
                found.append(process)
    return found


class Service(Client):
    """`settings` is more top-level TOML, `tables` more tables, and `environ` more variables."""

    def __init__(self, root, model, settings="", tables="", environ=None, command=(AUTOPILOT,)):
        self.root, self.model, self.command = root, model, command
        self.home, self.port = Home(root / "service"), free_port()
        super().__init__(f"http://127.0.0.1:{self.port}")
        self.home.create()
        (tools := root / "tools").mkdir()
        agent = shutil.copy(Path(__file__).with_name("scripted_agent.py"), tools)
        places = {"root": root, "python": Path(sys.executable).resolve(), "agent": agent, "tools": tools}
        quoted = {name: json.dumps(str(place)) for name, place in places.items()}
        self.home.settings_file.write_text(SETTINGS.format(model=model, more=settings, **quoted) + tables)
        own = {
            "AUTOPILOT_HOME": str(self.home.path),
            "AUTOPILOT_TOKEN": TOKEN,
            "AUTOPILOT_PORT": str(self.port),
        }
        self.environ = private_environ(root) | own | {"AUTOPILOT_FLOWER_PORT": "0"} | (environ or {})
        self.sessions, self._folders, self._script = [], itertools.count(), Script()
        self.launcher, self._logged_before = None, 0

    def start(self):
        self.home.service_file.unlink(missing_ok=True)
        with self.home.log_file.open("a") as log:
            self.launcher = subprocess.Popen([*self.command, "up"], env=self.environ, stdout=log, stderr=log)
        eventually(lambda: self.home.service_file.exists() or self.launcher.poll() is not None, 90)
        assert self.launcher.poll() is None, self.log()
        self.flower_url = json.loads(self.home.service_file.read_text())["flower_url"]

    def await_ready(self):
        """After a part was killed. A connection to it that is still open breaks on its next use."""

        def is_ready():
            with suppress(httpx.TransportError):
                return self.http.get("/readyz").is_success

        eventually(is_ready, 90)

    def stop(self, how=signal.SIGINT):
        self.launcher.send_signal(how)
        return self.launcher.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._script.release_all()
        self.http.close()
        self.stop()

    def script(self, **replies):
        self._script.release_all()
        self._script = self.model.script = Script(**replies)
        return self._script

    def folder(self, files=None):
        (folder := self.root / f"project-{next(self._folders)}").mkdir()
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder

    def session(self, files=None, folder=None, **options):
        self.sessions.append(session := Session(self, folder or self.folder(files), **options))
        return session

    def settle(self):
        """Between tests: nothing of the last one may go on to take the next one's replies."""
        if self.launcher.poll() is not None:
            self.start()
        busy = [each for state in ("running", "waiting") for each in self.items("/sessions", status=state)]
        for session in busy:
            self.post(f"/sessions/{session['id']}/cancel")
        self._script.release_all()
        for session in busy:
            eventually(lambda each=session: not self.get(f"/sessions/{each['id']}")["turn_id"])
        self.script()
        self._logged_before += len(self.log())

    def log(self):
        """Since the last test."""
        return self.home.log_file.read_text()[self._logged_before :]

    def redis(self):
        return redis.Redis.from_url(
            self.environ.get("AUTOPILOT_REDIS_URL", f"unix://{self.home.redis_socket}")
        )

    def processes(self, part):
        """The launcher's live children that run a part: "web", "worker", "flower" or "redis"."""
        found = []
        for child in psutil.Process(self.launcher.pid).children():
            with suppress(psutil.Error):
                if part in child.cmdline() or (part == "redis" and child.name().endswith("-server")):
                    found.append(child)
        return found
