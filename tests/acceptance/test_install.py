"""The package as a user installs it, far from this checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from app.home import Home
from scripts.bootstrap import find_uv
from tests.support.model_server import Call, ModelServer
from tests.support.real_agents import private_environ

ROOT = Path(__file__).parents[2]
PACKAGES = ("app", "tasks", "migrations")
DECOYS = ("app/__init__.py", "tasks.py", "gunicorn.conf.py", "migrations/__init__.py", "celeryconfig.py")
GIT = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
SETTINGS = """
model = "scripted"
port = 0
workspace_roots = ["{project}"]

[models.scripted]
base_url = "{model.base_url}"
name = "scripted"
"""


def run(*argv, **options):
    result = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def commit_all(folder):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*GIT, *arguments, cwd=folder)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, committed or not."""
    copy = tmp_path_factory.mktemp("repository")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    commit_all(copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(find_uv(), "build", "--wheel", "--python", sys.executable, "--out-dir", dist, repository)
    return next(dist.glob("*.whl"))


def new_environment(folder, *requirements):
    """Only what `requirements` declare, at the pinned versions, which uv has in its cache."""
    run(find_uv(), "venv", "--no-project", "--python", sys.executable, folder)
    run(find_uv(), "pip", "install", "--python", folder, "-c", ROOT / "requirements.txt", *requirements)
    borrow_bytecode(next(folder.glob("lib/*/site-packages")))
    return folder / "bin"


def borrow_bytecode(packages):
    """Compiling would take most of the test. Python ignores bytecode that does not match its source."""
    ours = Path(sysconfig.get_path("purelib"))
    for cache in ours.glob("**/__pycache__"):
        if (theirs := packages / cache.relative_to(ours)).parent.is_dir():
            with suppress(OSError):
                shutil.copytree(cache, theirs, copy_function=os.link)


def greet(request):
    if "write_file" not in request.tools:
        return "ALL_CLEAR"
    return "Done." if request.last.role == "tool" else Call("write_file", path="hi.txt", content="hello\n")


def assert_runs_a_turn_among_decoys(programs, folder):
    project, home = folder / "project", Home(folder / "service")
    for name in DECOYS:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"open({str(project / 'imported')!r}, 'a').write({name!r})\n1 / 0\n")
    commit_all(project)
    environ = private_environ(folder) | {"AUTOPILOT_HOME": str(home.path)}
    system = [each for each in environ["PATH"].split(os.pathsep) if not Path(each, "autopilot").exists()]
    environ["PATH"] = os.pathsep.join([str(programs), *system])

    with ModelServer(greet) as model:
        home.create()
        home.settings_file.write_text(SETTINGS.format(project=project, model=model))
        try:
            run("autopilot", "run", "Say hello.", "--check", "grep hello hi.txt", cwd=project, env=environ)
            assert home.service_file.exists()
        finally:
            run("autopilot", "down", cwd=project, env=environ)

    assert (project / "hi.txt").read_text() == "hello\n"
    assert not (project / "imported").exists()
    assert not home.service_file.exists()


def test_the_wheel_holds_the_migrations_lua_scripts_and_static_files(wheel, repository):
    files = [each for name in PACKAGES for each in (repository / name).rglob("*") if each.is_file()]
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {str(each.relative_to(repository)) for each in files}
    assert {"migrations/env.py", "app/live/commit.lua", "app/web/static/docs.html"} <= shipped


def test_the_wheel_runs_a_turn_in_a_repository_with_its_own_app_and_tasks(wheel, tmp_path):
    assert_runs_a_turn_among_decoys(new_environment(tmp_path / "venv", wheel), tmp_path)


def test_pip_install_from_git_runs_a_turn_in_a_repository_with_its_own_app_and_tasks(repository, tmp_path):
    # uv brings the dependencies, far faster than pip would. Then pip finds them satisfied.
    programs = new_environment(tmp_path / "venv", "pip", "-r", repository / "pyproject.toml")
    run(programs / "pip", "install", f"git+{repository.as_uri()}")
    assert_runs_a_turn_among_decoys(programs, tmp_path)
