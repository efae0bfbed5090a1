"""A Python project's commands, by its lock file, its declared dependencies and its tests."""

import itertools
import re
import shlex
from pathlib import Path
from typing import Any

from app.project.files import nearest, table_in, text_of
from app.project.recipe import Recipe

TEST_FOLDERS = ("tests", "test", "testing")
TEST_GROUPS = ("test", "tests", "testing", "dev", "develop", "development")
ENVIRONMENTS = (".venv", "venv", "env")
PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py")
DECLARATIONS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini")
REQUIREMENTS = [f"{each}/requirements.txt" for each in TEST_FOLDERS] + [
    form.format(group)
    for group in TEST_GROUPS
    for form in ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
]
SAMPLED_TESTS = 20
_NEEDS_PYTEST = re.compile(r"^(import pytest|from pytest |(async )?def test)", re.MULTILINE)


def python_recipe(folder: Path, fresh: bool) -> Recipe:
    """`fresh` says that the commands run in a clone, where only their setup installs anything."""
    runner, declared = _runner(folder)
    locks = [each.name for each in nearest(folder, "uv.lock", "poetry.lock")]
    if len(locks) > 1:
        return Recipe(unclear="uv.lock and poetry.lock leave open which package manager it uses")
    if locks == ["uv.lock"]:
        wanted = _test_dependencies(folder, "--frozen", "--group {}", "--extra {}", default_group="dev")
        run, setup = f"uv run {wanted} python", f"uv sync {wanted}"
    elif locks == ["poetry.lock"]:
        run = "poetry run python"
        setup = _test_dependencies(folder, "poetry install", "--with {}", "--extras {}")
    else:
        existing = next((each for each in ENVIRONMENTS if (folder / each / "pyvenv.cfg").is_file()), None)
        python, wanted = f"{existing or '.venv'}/bin/python", _for_pip(folder, runner == "-m pytest")
        run = python if (wanted if fresh else existing) else "python3"
        setup = wanted and f"python3 -m venv {existing or '.venv'} && {python} -m pip install {wanted}"
    return Recipe(runner and f"{run} {runner}", setup or None, declared)


def _runner(folder: Path) -> tuple[str | None, bool]:
    """Python's arguments, and whether the project names that runner."""
    homes = [each for each in TEST_FOLDERS if (folder / each).is_dir()]
    patterns = ["test*.py", "*_test.py", *(f"{home}/**/*test*.py" for home in homes), "*/tests/test*.py"]
    files = itertools.chain.from_iterable(map(folder.glob, patterns))
    tests = list(itertools.islice(files, SAMPLED_TESTS))
    if any((folder / each).is_file() for each in PYTEST_SETTINGS):
        return "-m pytest", True
    if any("pytest" in text_of(folder / each) for each in (*DECLARATIONS, *REQUIREMENTS, "requirements.txt")):
        return "-m pytest", True
    if any(_NEEDS_PYTEST.search(text_of(each)) for each in tests):
        return "-m pytest", False
    if (folder / "manage.py").is_file():
        return "manage.py test", True
    if not any("unittest" in text_of(each) for each in tests):
        return None, False
    apart = [each for each in homes if not (folder / each / "__init__.py").exists()]
    return f"-m unittest discover -s {apart[0]}" if apart else "-m unittest", False


def _test_dependencies(folder: Path, start: str, group: str, extra: str, default_group: str = "") -> str:
    """`start`, with a flag for the dependency group or the extra that the tests need."""
    pyproject = folder / "pyproject.toml"
    groups = table_in(pyproject, "tool", "poetry", "group") | table_in(pyproject, "dependency-groups")
    flags = [
        form.format(shlex.quote(name))
        for form, table in ((group, groups), (extra, table_in(pyproject, "project", "optional-dependencies")))
        if (name := _for_tests(table)) and not (form == group and name == default_group)
    ]
    return " ".join([start, *flags]).strip()


def _for_tests(lists: dict[str, Any]) -> str | None:
    with_pytest = (name for name, packages in lists.items() if "pytest" in str(packages))
    return next(itertools.chain((each for each in TEST_GROUPS[:3] if each in lists), with_pytest), None)


def _for_pip(folder: Path, with_pytest: bool) -> str:
    """The arguments of `pip install`. Empty if there is nothing to install."""
    pyproject = folder / "pyproject.toml"
    wanted = []
    if (folder / "setup.py").is_file() or table_in(pyproject).keys() & {"project", "build-system"}:
        extra = _for_tests(table_in(pyproject, "project", "optional-dependencies"))
        wanted += ["-e", f".[{extra}]" if extra else "."]
    if group := _for_tests(table_in(pyproject, "dependency-groups")):
        wanted += ["--group", group]
    for choices in (["requirements.txt"], REQUIREMENTS):
        wanted += next((["-r", each] for each in choices if (folder / each).is_file()), [])
    return shlex.join([*wanted, "pytest"] if wanted and with_pytest else wanted)
