"""One agent in one real, sandboxed session folder."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event

import psutil

from app.agents.interface import Question, RunRequest
from app.agents.roster import Roster
from app.core.options import SessionOptions
from app.core.usage import Usage
from app.settings import Settings
from app.workspace.folder import Folder


class Seen:
    """A RunObserver that keeps what it is told."""

    def __init__(self):
        self.id = self.result = self.performer = None
        self.said = self.thought = ""
        self.calls, self.results = {}, {}
        self.usage = Usage()

    def conversation(self, conversation, performer):
        self.id, self.performer = conversation, performer

    def text(self, text):
        self.said += text

    def thinking(self, text):
        self.thought += text

    def tool_call(self, call_id, title, kind, arguments):
        assert call_id not in self.calls
        self.calls[call_id] = (title, kind, arguments)

    def tool_result(self, call_id, failed, output):
        assert call_id in self.calls
        self.results[call_id] = (failed, output)

    def spent(self, usage):
        self.usage += usage


class Bench:
    def __init__(self, root, name, env=None, **settings):
        self.workspace = root / "workspace"
        self.workspace.mkdir(exist_ok=True)
        self.name = name
        self.stop = Event()
        self.seen = Seen()
        settings = Settings(home=root / "service", workspace_roots=[str(root)], **settings)
        self.roster = Roster(settings)
        self.options = SessionOptions(str(self.workspace), name, name, env=env or {})
        self.folder = Folder(settings, "session", self.options)

    def run(self, prompt="Go.", conversation=None, plan=False, **choices):
        self.seen = seen = Seen()
        agent = self.roster.agent(self.name, self.folder, replace(self.options, **choices))
        seen.result = agent.run(RunRequest(prompt, conversation, plan), seen, self.stop)
        return seen

    def ask(self, instructions, messages, conversation=None):
        return self.roster.adviser(self.name, self.folder).ask(
            Question(instructions, messages, conversation), lambda _usage: None, self.stop
        )

    @contextmanager
    def running(self, *args):
        with ThreadPoolExecutor() as pool:
            try:
                yield pool.submit(self.run, *args)
            finally:
                self.stop.set()
        self.stop.clear()

    def processes(self):
        """Those of this test's own descendants that work in the workspace, outermost first."""
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.cwd() == str(self.workspace):
                    found.append(process)
        return found


def wait_until(condition, run):
    deadline = time.monotonic() + 60
    while not condition():
        assert not run.done(), f"the run ended first: {run.exception()!r}"
        assert time.monotonic() < deadline
        time.sleep(0.1)
