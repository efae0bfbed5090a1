"""Each package manager gives in the sandbox what it gives in the user's shell."""

import os
import shutil
from threading import Event

import pytest

from tests.integration.toolchains.projects import CASES
from tests.integration.toolchains.registry import DEBIANS_MAVEN_PLUGINS

pytestmark = [pytest.mark.toolchains, pytest.mark.timeout(900)]  # Go builds its standard library twice


@pytest.fixture
def ready(user):
    def make(case, name="user"):
        made = user(case.toolchains, case.settings, case.files, name)
        made.shell(case.install)
        made.commit()
        return made

    return make


@pytest.mark.parametrize("name", CASES)
def test_adding_a_dependency_gives_the_shells_result(ready, registry, name, back_end):
    has_maven = shutil.which("mvn", path=os.defpath) and (DEBIANS_MAVEN_PLUGINS / "junit").exists()
    if name == "maven" and not has_maven and os.environ.get("CI") != "true":
        pytest.skip("needs Debian's Maven and its plugins: see .ci/run")
    case = CASES[name]
    by_hand = ready(case, "by-hand")
    assert case.passed in by_hand.shell(f"{case.add}; {case.test}")

    user = ready(case)
    registry.requests.clear()
    if (name, back_end) == ("pnpm", "sandbox-runtime"):  # its store has moved with HOME, and it asks for this
        assert "pnpm install" in user.project.agent(case.add)
        user.project.run("CI=true pnpm install")
    user.project.run(f"{case.add} || exit")
    result = user.project.check(case.test)
    assert (result.exit_code, case.passed in result.output) == (0, True), result.output
    changes = "git add -A; git diff --cached"
    assert user.shell(changes) == by_hand.shell(changes) != ""
    assert {login for _, login in registry.requests} == {None}


@pytest.mark.parametrize("name", ["npm", "pnpm"])
def test_a_second_clone_downloads_no_package(ready, registry, name):
    case = CASES[name]
    user = ready(case)
    user.shell(case.add)
    user.commit()
    downloads = []
    for session in ("first", "second"):
        registry.requests.clear()
        clone = user.project.using(session, isolated=True, setup=(f"{name} install",))
        clone.folder.prepare(Event())
        downloads.append(sum(path.endswith(".tgz") for path, _ in registry.requests))
        assert clone.check("node answer.test.js").passed
        assert clone.agent("git status --short") == ""
    assert downloads == [1, 0]
