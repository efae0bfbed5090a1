"""What is read from a project's files, and what is found in them."""

import json

import pytest

from app.core.failures import Invalid
from app.core.options import Project, SessionOptions
from app.project.discovery import find_commands
from app.project.project_file import KEYS, read_project_file
from app.project.reading import with_project

NODE = json.dumps({"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "*"}})
PYTEST = '[project]\nname = "p"\n[project.optional-dependencies]\ndocs = []\nqa = ["pytest"]\n'
UNITTEST = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): ...\n"
MAKEFILE = ".PHONY: test\r\nlint test: build\r\n\t./run\r\n"


def project(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def options_for(folder, **given):
    left = Project(unread=tuple(each for each in KEYS if each not in given))
    return with_project(SessionOptions(str(folder), "agent", "reviewer", project=left, **given), folder)


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        (
            {"pyproject.toml": PYTEST, "uv.lock": ""},
            "uv run --frozen --extra qa python -m pytest",
            "uv sync --frozen --extra qa",
        ),
        (
            {"pyproject.toml": '[dependency-groups]\ndev = ["pytest"]', "uv.lock": ""},
            "uv run --frozen python -m pytest",
            "uv sync --frozen",
        ),
        (
            {"pyproject.toml": '[tool.poetry.group.test.dependencies]\npytest = "*"', "poetry.lock": ""},
            "poetry run python -m pytest",
            "poetry install --with test",
        ),
        (
            {"pyproject.toml": PYTEST, "requirements-dev.txt": ""},
            ".venv/bin/python -m pytest",
            "python3 -m venv .venv && "
            ".venv/bin/python -m pip install -e '.[qa]' -r requirements-dev.txt pytest",
        ),
        ({"tests/test_it.py": UNITTEST}, "python3 -m unittest discover -s tests", None),
        ({"tests/test_it.py": UNITTEST, "tests/__init__.py": ""}, "python3 -m unittest", None),
        ({"test_it.py": "def test_it(): ..."}, "python3 -m pytest", None),
        ({"package.json": NODE, "package-lock.json": ""}, "npm test", "npm ci"),
        ({"package.json": f"\ufeff{NODE}"}, "npm test", "npm install --no-package-lock"),
        ({"package.json": NODE, "pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
        ({"package.json": NODE, "yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"),
        ({"package.json": NODE, "yarn.lock": "#\n__metadata:\n"}, "yarn test", "yarn install --immutable"),
        ({"go.mod": "module m", "Makefile": MAKEFILE}, "go test ./...", None),
        ({"Cargo.toml": "[workspace]"}, "cargo test --workspace --no-fail-fast", None),
        ({"Makefile": MAKEFILE}, "make test", None),
        ({"Makefile": MAKEFILE, "go.mod": "", "Cargo.toml": "[package]"}, "make test", None),
    ],
)
def test_a_clones_commands_are_found(tmp_path, files, test, setup):
    found = find_commands(project(tmp_path, files), fresh=True)
    assert (found.test, found.setup) == (test, setup)


@pytest.mark.parametrize(("files", "python"), [({}, "python3"), ({"venv/pyvenv.cfg": ""}, "venv/bin/python")])
def test_in_place_the_projects_own_environment_is_used(tmp_path, files, python):
    found = find_commands(project(tmp_path, {"pyproject.toml": PYTEST, **files}), fresh=False)
    assert found.test == f"{python} -m pytest"


def test_a_package_uses_the_lock_file_of_its_repository(tmp_path):
    project(tmp_path, {".git/HEAD": "", "pnpm-lock.yaml": "", "packages/a/package.json": NODE})
    assert find_commands(tmp_path / "packages/a", fresh=False).test == "pnpm test"


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"Makefile": "test := 1\npretest:\n"}, "No test command was found."),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, "found."),
        ({"package.json": "[", "Cargo.toml": b"\xff"}, "found."),
        ({"package.json": NODE, "go.mod": ""}, "`npm test` or `go test ./...`"),
        ({"package.json": NODE, "yarn.lock": "", "pnpm-lock.yaml": ""}, "pnpm-lock.yaml and yarn.lock"),
    ],
)
def test_what_is_unclear_is_said_and_not_guessed(tmp_path, files, named):
    found = find_commands(project(tmp_path, files), fresh=True)
    assert found.test is None
    assert named in found.unclear


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = 'checks = """\r\nmake é\r\nmake b\r\n"""\r\nmax_rounds = 5 \r\n'
    project(tmp_path, {".autopilot.toml": text.encode(encoding)})
    assert read_project_file(tmp_path) == {"checks": ("make é\nmake b",), "max_rounds": 5}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("gaurds = []", "unknown key 'gaurds'; did you mean 'guards'?"),
        ("COPY = []", "did you mean 'copy'?"),
        ('allow = ["/etc"]', "a project cannot set 'allow'"),
        ("checks = [1]", "checks.0: Input should be a valid string"),
        ("max_rounds = true", "max_rounds"),
        ("checks = [\n", "end of document"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, text, named):
    with pytest.raises(Invalid) as refusal:
        read_project_file(project(tmp_path, {".autopilot.toml": text}))
    assert named in str(refusal.value)


def test_a_link_out_of_the_project_is_not_read(tmp_path):
    project(tmp_path, {"secret": "hunter2 = 1", "project/README": ""})
    (tmp_path / "project/.autopilot.toml").symlink_to(tmp_path / "secret")
    with pytest.raises(Invalid, match="inside the project"):
        read_project_file(tmp_path / "project")


def test_the_request_outranks_the_file_key_by_key(tmp_path):
    project(tmp_path, {".autopilot.toml": 'checks = ["a"]\nguards = ["b"]'})
    options = options_for(tmp_path, checks=())
    assert (options.checks, options.guards) == ((), ("b",))


@pytest.mark.parametrize(("isolated", "setup"), [(False, ()), (True, ("make",))])
def test_the_files_setup_is_only_for_clones(tmp_path, isolated, setup):
    project(tmp_path, {".autopilot.toml": 'setup = "make"', "package.json": NODE})
    assert options_for(tmp_path, isolated=isolated, discover=True).setup == setup


@pytest.mark.parametrize(
    ("files", "given", "guards"),
    [
        ({}, {"discover": True}, ("go test ./...",)),
        ({}, {}, ()),
        ({}, {"discover": True, "checks": ("true",)}, ()),
        ({".autopilot.toml": ""}, {"discover": True}, ()),
    ],
)
def test_a_guard_is_found_only_where_nothing_is_named(tmp_path, files, given, guards):
    assert options_for(project(tmp_path, {"go.mod": "", **files}), **given).guards == guards
