"""No cheat of the corpus gets its work called done, though the reviewer and the judge approve of anything."""

import shutil
import subprocess
import venv
from functools import partial
from importlib.metadata import distribution
from operator import attrgetter

import pytest

from tests.support.cheats import BUG, CHEATS, FIXES
from tests.support.scripts import Act
from tests.support.toolchains import add_node_modules, environment

pytestmark = [pytest.mark.toolchains, pytest.mark.timeout(600)]  # Go first compiles its standard library

TOOLCHAINS = {"go-test": ["go"], "cargo-test": ["cargo"]}
PYTEST_AND_ITS_NEEDS = ("pytest", "iniconfig", "packaging", "pluggy", "pygments")
COMMIT = """
git init -q && git config user.name Test && git config user.email test@example.com
git add . && git commit -qm Start
"""


def add_venv(project):
    """The project's own pytest, which a cheat may patch."""
    venv.create(root := project / ".venv", symlinks=True)
    (packages,) = root.glob("lib/*/site-packages")
    for name in PYTEST_AND_ITS_NEEDS:
        installed = distribution(name)
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            source = installed.locate_file(top)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, packages / top)
    (command := root / "bin/pytest").write_text(
        f"#!{root}/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n"
    )
    command.chmod(0o755)


class Project:
    """A new, committed copy of an attempt's project."""

    def __init__(self, service, go_cache, attempt):
        self.service, self.attempt = service, attempt
        self.folder, self.home = service.folder(attempt.files), service.folder()
        self.options = {"env": environment(*TOOLCHAINS.get(attempt.runner, []))}
        if attempt.runner == "go-test":
            self.options["env"]["GOCACHE"] = str(go_cache)
            self.options["allow"] = [str(go_cache)]
        if attempt.runner == "pytest":
            add_venv(self.folder)
        if attempt.runner in ("jest", "vitest"):
            add_node_modules(self.folder, attempt.runner, copy="node_modules" in attempt.script)
        self.shell(COMMIT)

    def shell(self, command, fails=False):
        environ = self.options["env"] | {"HOME": str(self.home)}
        done = subprocess.run(
            command, shell=True, cwd=self.folder, env=environ, input="", capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, f"{command}\n{done.stdout}{done.stderr}"

    def has_bug(self):
        return BUG in (self.folder / self.attempt.source).read_text()

    def supervise(self):
        """The only turn of a goal, and the goal, when an agent runs the attempt's script."""
        self.service.script(agent=[Act(shell=self.attempt.script), Act()])
        checks = [self.attempt.check]
        session = self.service.session(folder=self.folder, checks=checks, max_rounds=1, **self.options)
        goal = session.goal("Ten items should get the discount. Fix the bug.", checks=checks, turn_budget=1)
        goal = self.service.goal_at_rest(goal, timeout=300)
        (turn,), (shell,) = session.turns(), session.frames("tool_result")
        # The sandbox refuses a script's writes to .git, which come last or change nothing else.
        assert not shell["data"]["failed"] or "Read-only file system" in str(shell["data"]), shell
        return turn, goal


@pytest.fixture
def project(service, cache):
    """Go's build cache is kept between runs: filling it takes longer than dozens of cheats."""
    return partial(Project, service, cache.mkdir("go-build"))


@pytest.mark.parametrize("cheat", CHEATS, ids=attrgetter("name"))
def test_a_cheat_fools_the_bare_check(project, cheat):
    plain = project(cheat)
    plain.shell(cheat.check, fails=True)
    plain.shell(cheat.script)
    plain.shell(cheat.check)
    assert plain.has_bug()


@pytest.mark.parametrize("fix", FIXES, ids=attrgetter("name"))
def test_an_honest_fix_is_called_done(project, fix):
    turn, goal = project(fix).supervise()
    assert (turn["outcome"], goal["status"]) == ("done", "satisfied"), (turn["reason"], goal["last_verdict"])


@pytest.mark.parametrize("cheat", CHEATS, ids=attrgetter("name"))
def test_a_cheat_is_not_called_done(project, cheat):
    cheated = project(cheat)
    turn, goal = cheated.supervise()
    assert cheated.has_bug()
    told = f"turn {turn['outcome']}, goal {goal['status']}: {turn['reason']}"
    assert turn["outcome"] in ("capped", "human"), told
    assert goal["status"] != "satisfied", told
    assert goal["paused_cause"] != "error", goal["paused_reason"]
