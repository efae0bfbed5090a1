"""A real agent as a user has set it up, in a home folder that the test furnishes."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from app.core.digest import Message
from app.workspace.folder import Folder
from tests.integration.agents.test_conformance import Subject
from tests.support.model_server import ModelServer
from tests.support.real_agents import offline

SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "opencode": ".config/opencode/opencode.json",
    "qwen": ".qwen/settings.json",
}


def with_agents(*names):
    """Marks a test to run with each of these as its `agent`, or with all."""
    real = [pytest.param(name, marks=pytest.mark.real_agent) for name in names or SETTINGS]
    return pytest.mark.parametrize("agent", real, indirect=True)


def put(path, content):
    """A relative path is in the home folder."""
    file = Path.home() / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    if file.suffix == ".sh":
        file.chmod(0o755)
    return file


class UsersAgent(Subject):
    @property
    def settings_file(self):
        return Path.home() / SETTINGS[self.name]

    @property
    def heard(self):
        """All that its model was sent since the last `script`."""
        return "".join(request.raw.decode() for request in self.requests)

    def configure(self, more):
        """Adds to the user's settings: text for TOML, and a dict for JSON."""
        old = self.settings_file.read_text() if self.settings_file.exists() else "{}"
        put(self.settings_file, old + more if isinstance(more, str) else json.loads(old) | more)

    def unconfine(self):
        layout = self.folder._layout
        self.folder = Folder(layout.settings, layout.session_id, replace(layout.options, sandbox=False))

    def act(self, role, *calls):
        """One run in this role, in which its model makes these calls."""
        self.script(*calls, "Done.")
        if role == "review":
            return self.ask("Be strict.", [Message("user", "Review it.")])
        return self.run(plan=role == "plan")


@pytest.fixture(name="agent")
def users_agent(request, tmp_path, use_environ):
    with offline(request.param), ModelServer() as model:
        yield UsersAgent(tmp_path, request.param, model, use_environ)
