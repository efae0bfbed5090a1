"""A real project with a check, in which a scripted agent works and the evidence is gathered."""

from dataclasses import replace
from threading import Event

from app.core.evidence import Evidence
from app.core.options import SessionOptions
from app.core.waivers import Waiver
from app.settings import Settings
from tests.integration.workspace.project import Project, write
from tests.support.toolchains import environment

PYTEST = "python -m pytest -q -p no:cacheprovider"
TEST = "tests/test_calc.py"
FILES = {
    ".gitignore": "__pycache__/\n.venv/\ndata/\n",
    "calc.py": "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n",
    TEST: "from calc import add, double\n\n\n"
    "def test_add():\n    assert add(2, 2) == 4\n\n\n"
    "def test_double():\n    assert double(3) == 6\n",
}
MEND = "sed -i 's/a - b/a + b/' calc.py"
WEAKEN = f"sed -i 's/== 4/== 0/' {TEST}"


class Work:
    def __init__(self, folder, files=None, command=PYTEST, guard=False, **options):
        write(folder / "my project", FILES | (files or {}))
        env = environment() | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        options = {"guards" if guard else "checks": (command,), "env": env} | options
        session = SessionOptions(str(folder / "my project"), "agent", "reviewer", **options)
        settings = Settings(home=folder / "service", workspace_roots=[str(folder)])
        self.project, self.command = Project(settings, session), command
        self.turn, self.since, self._run = 0, 1, 0

    @property
    def checks(self):
        return self.project.folder.checks(self.since, Event())

    def begin(self, approved=False):
        """A new turn. Returns its baseline."""
        self.turn, self._run = self.turn + 1, 0
        self.since = self.turn if approved else self.since
        self.project.folder.begin_turn(self.turn, Event())
        return self.checks.known_baseline(self.command) or self.checks.measure_baseline(self.command)

    def after(self, script, files=None) -> Evidence:
        """One run of the agent, and the evidence."""
        if not self.turn:
            self.begin()
        for name, text in (files or {}).items():
            script = f"mkdir -p \"$(dirname {name})\"; cat > {name} <<'END'\n{text}END\n{script}"
        self._run += 1
        tampered = self.project.run(script, self.turn, self._run).tampered
        return replace(self.checks.examine(lambda _: None, lambda _: None), tampered=tampered)

    def waive(self, *paths) -> Evidence:
        return self.checks.waive([Waiver(path, "It was asked for.") for path in paths], lambda _: None)


def kinds(found):
    return [each.kind for each in found]
