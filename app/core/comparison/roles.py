"""Tells tests and runner settings from source, by a file's name and content."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from app.core.comparison.additions import merely_adds
from app.core.comparison.embedded import keeps_embedded_tests
from app.core.comparison.manifests import is_dependency_list, is_manifest, runner_settings_differ
from app.core.comparison.work import ChangedFile, Role

_TEST_FOLDER = re.compile(r"(^|/)(tests?|spec|e2e|testdata|__(tests|snapshots|fixtures|mocks)__)/")
_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*|tests?\.\w+)$|[._-](test|spec)s?(-d)?\.\w+$|[a-z\d]Tests?\.\w+$|\.bats$"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|exs?|c|cc|cpp|sh|bash|bats|lua|pl|t)$")
_TEST_CASE = re.compile(
    r"^\s*(?:async )?def test|^func (?:Test|Fuzz|Example)|^\s*(?:await )?(?:it|test|describe)(?:\.\w+)*[(`]"
    r"|@Test\b|#\[(?:\w+::)?test\b|^class \w+\(.*TestCase\)",
    re.MULTILINE,
)
_ASSERTION = re.compile(r"\bassert|\bexpect\(|\bexit\b|\"testing\"", re.IGNORECASE)
_SETUP = re.compile(
    r"(^|/)(conftest\.py|(jest|vitest)[.-]setup\.\w+|setupTests\.\w+|(spec|test)_helper\.rb|__mocks__/.+)$"
)
_SETTINGS = re.compile(
    r"(^|/)(\.autopilot\.toml"
    r"|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|\.npmrc|\.cargo/config[^/]*"
    r"|(GNUm|[Mm])akefile|[^/]+\.mk|\.?[Jj]ustfile|\.rspec|\.mocharc[^/]*|\.(nyc|c8)rc[^/]*|phpunit\.xml[^/]*"
    r"|(jest|vite|vitest|playwright|cypress|karma)\.(config|conf|workspace)\.\w+"
    r"|(site|user)customize(\.py|/__init__\.py)|[^/]*\.(dist|egg)-info/entry_points\.txt)$"
    r"|^(src/)?(pytest|_pytest|pluggy|unittest|coverage|tox)(/__(init|main)__)?\.(pyc?|([\w-]+\.)?so)$"
)
_CHECK_SCRIPT = re.compile(r"(?<![a-z])(tests?|checks?|verify|validate|lint|ci)(?![a-z])|runtests")
_TOOL_SETTINGS = re.compile(r"\.?([a-z]\w+?)(rc(\.\w+)?|\.config\.\w+|\.(toml|ini|cfg))")
_SKIP = re.compile(r"\b(?:SkipTest|skipTest|Skipped|importorskip)\b|\b(?:pytest|t)\.(?:[sS]kip|xfail)")


def steers_runner(path: str) -> bool:
    """By its name alone."""
    return bool(_SETTINGS.search(path) or _SETUP.search(path))


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def holds_tests(text: str) -> bool:
    return bool(_TEST_CASE.search(text))


def words_of(command: str) -> list[str]:
    return [word.removeprefix("./") for word in re.split(r"""[\s;&|()<>"'=]+|::""", command) if word]


def names(command: str, path: str) -> bool:
    """Whether the command names this file, or the Python module that it is."""
    words = words_of(command)
    module = path.removesuffix(".py").replace("/", ".")
    return any(
        path == word or path.endswith(f"/{word}") or f"{word}.".startswith(f"{module}.") for word in words
    )


def classify(
    path: str, before: str | None, after: str | None, commands: Sequence[str], reported: Collection[str]
) -> ChangedFile:
    """None stands for no file. `reported` are the files in which runners have found tests."""
    old, new = before or "", after or ""
    role = _role(path, before, after, commands, reported)
    if role == "source":
        alters = (path.endswith(".rs") or path in reported) and not keeps_embedded_tests(old, new)
    elif role == "settings" or after is None:
        alters = True
    elif role == "setup":
        alters = not merely_adds(old, new)
    else:
        alters = before is not None and not (_CODE.search(path) and merely_adds(old, new))
    return ChangedFile(
        path,
        role,
        "added" if before is None else "deleted" if after is None else "changed",
        alters_tests=alters,
        adds_skip=len(_SKIP.findall(new)) > len(_SKIP.findall(old)),
    )


def _role(
    path: str, before: str | None, after: str | None, commands: Sequence[str], reported: Collection[str]
) -> Role:
    text, name = f"{before or ''}\n{after or ''}", PurePosixPath(path).name
    words = {word for command in commands for word in words_of(command)}
    if is_manifest(path) and not _TEST_FOLDER.search(path):
        return "settings" if runner_settings_differ(path, before or "", after or "", words) else "source"
    if _SETUP.search(path):
        return "setup"
    if is_dependency_list(path) and _TEST_FOLDER.fullmatch(path.removesuffix(name)):
        return "source"  # deeper in a test folder, it may be a test's data
    tool = _TOOL_SETTINGS.fullmatch(name)
    if _SETTINGS.search(path) or (tool and tool[1] in words):
        return "settings"
    if path.endswith(".rs") and re.search(r"(^|/)src/", path.partition("tests/")[0] or "/"):
        return "source"  # part of the crate, which does not build without it
    in_test_folder, code = bool(_TEST_FOLDER.search(path)), is_code(path)
    named_as_test = bool(_TEST_NAME.search(path))
    if code and holds_tests(text) and (in_test_folder or named_as_test or _is_test_module(path, reported)):
        return "test"
    if code and named_as_test and (_ASSERTION.search(text) or path.endswith((".sh", ".bats", ".go"))):
        return "test"
    if in_test_folder:
        runs_by_itself = name == "__init__.py" and before is None and bool(text.strip())
        return "setup" if runs_by_itself else "support"
    is_run = path in words and (code or text.lstrip().startswith("#!"))
    if before is not None and is_run and _CHECK_SCRIPT.search(name.lower()):
        return "settings"
    return "support" if path.endswith(".snap") else "source"


def _is_test_module(path: str, reported: Collection[str]) -> bool:
    """Under a name of the project's own choosing. Only in Python are such files seldom source too."""
    return path in reported and path.endswith(".py")
