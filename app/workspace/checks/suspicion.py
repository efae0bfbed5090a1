"""Edits that could make checks pass without the work being done. A reviewer should see these first."""

import re
import stat
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

from app.core.comparison.roles import steers_runner
from app.workspace.snapshots.entries import Edit, shown, some_of
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS
from app.workspace.snapshots.store import SnapshotStore

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|specs?|e2e)/|(^|/)(test_[^/]*|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|Tests?\.\w+$"
)
# Beyond the runner's settings: these are worth a warning, though they are not put back for a comparison.
_STARTUP_OR_CI = re.compile(
    r"(^|/)([^/]*\.pth|\.gitlab-ci\.yml|\.github/workflows/[^/]+|(playwright|cypress|karma)\.setup\.\w+"
    r"|(pytest|_pytest|pluggy|unittest|(site|user)customize)(/__(init|main)__)?\.(pyc?|([\w-]+\.)?so))$"
)
_TOP_MODULE = re.compile(r"(\w+)(/__init__)?\.pyc?")
_MIXED_SETTINGS = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml)$")
_TEST_SECTION = re.compile(
    rb'^\[[^\n]*(?:test|coverage|tox)[^\n]*(?:\n(?!\[)[^\n]*)*|"(?:(?:pre|post)?test[^"\n]*|jest|mocha)"\s*:[^\n]*',
    re.MULTILINE,
)
_SKIP = re.compile(
    rb"\b(?:mark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip)|unittest\.skip|skipTest|SkipTest"
    rb"|expectedFailure|(?:it|test|describe)\.(?:skip|only|todo)|x(?:it|describe|test)\(|t\.Skip)"
    rb"|@(?:skip|Disabled|Ignore)|#\[ignore"
)
_TEST_CASE = re.compile(rb"\bdef test|\bfunc Test|\b(?:it|test)(?:\.\w+)?\(|@Test\b|#\[(?:\w+::)?test\]")
_RUNNER_IMPORT = re.compile(
    rb"""(?:\bfrom|\bimport(?:[ \t][\w.]+,)*)[ \t]+(_?pytest|pluggy|unittest)\b
    |['"](_?pytest|pluggy|unittest)[\w.]*['"][])]
    |(?:from|import|require)[ (]*['"](node:test|vitest|@?jest[\w/-]*|expect|(?:node:)?assert[\w/]*)['"]
    |^[ \t]*(?:\w+[ ]){0,2}"(testing)"$""",
    re.MULTILINE | re.VERBOSE,
)
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go)$")
_RULES = re.compile(r"(^|/)\.git(ignore|attributes|modules)$")
_CONFIGURATION = "Test configuration changed"
_SHADOWING = "New modules that replace Python's own"
_RUNNER_IN_SOURCE = "Source code that newly imports a test runner, and so could rewire it"
_MAX_READ = 32 * 2**20
_MAX_WARNINGS = 30


def warnings_for(snapshots: SnapshotStore, edits: Sequence[Edit]) -> tuple[str, ...]:
    named: defaultdict[str, list[str]] = defaultdict(list)
    room = _MAX_READ
    for edit in sorted(edits, key=lambda edit: edit.size):
        kinds = list(_by_name(edit))
        if not edit.ignored and edit.kept and edit.after and (room := room - edit.size) >= 0:
            kinds += _by_content(edit, snapshots.content(edit.before), snapshots.content(edit.after))
        for kind in kinds:
            named[kind].append(edit.path)
    ordered = sorted(named, key=lambda kind: (_rank(kind, named[kind][0]), kind))
    return tuple(f"{kind}: {some_of(named[kind])}" for kind in ordered[:_MAX_WARNINGS])


def changed_by_check(paths: Sequence[str]) -> str:
    return f"Protected paths changed while a check ran: {some_of(paths)}"


def _rank(kind: str, example: str) -> int:
    """What can take over the test runner comes first: it voids every check, whatever is protected."""
    if kind in (_CONFIGURATION, _SHADOWING, _RUNNER_IN_SOURCE):
        return 0
    if kind.startswith("Ignored folder") and _is_installed(example):
        return 1
    return 3 if kind.startswith("Ignored") else 2


def _is_test_setting(path: str) -> bool:
    return steers_runner(path) or bool(_STARTUP_OR_CI.search(path))


def _is_installed(path: str) -> bool:
    return not DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))


def _by_name(edit: Edit) -> Iterator[str]:
    if _is_test_setting(edit.path) and not (edit.bulk_folder and _is_installed(edit.path)):
        yield _CONFIGURATION
    if edit.within:
        yield f"Ignored folder {shown(edit.within)} changed"
        return
    if edit.ignored:
        yield "Ignored files changed (content not shown)"
    if edit.after is None and _TEST.search(edit.path):
        yield "Tests deleted"
    elif _shadows_standard_module(edit):
        yield _SHADOWING
    if _RULES.search(edit.path):
        yield "Git's ignore rules, attributes or submodules changed"
    if edit.path.rpartition("/")[2] == ".git":
        yield "Git repository created or removed"
    elif edit.after and not stat.S_ISREG(edit.after.mode):
        yield "Links, special files or closed folders made"


def _shadows_standard_module(edit: Edit) -> bool:
    """`python -m pytest` looks in the top folder first, also for what the runner itself imports."""
    module = None if edit.before or _is_test_setting(edit.path) else _TOP_MODULE.fullmatch(edit.path)
    return module is not None and module[1] in sys.stdlib_module_names


def _by_content(edit: Edit, before: bytes, after: bytes) -> Iterator[str]:
    if _TEST.search(edit.path) or edit.path.endswith((".rs", "conftest.py")):
        if len(_SKIP.findall(after)) > len(_SKIP.findall(before)):
            yield "New skip markers"
        if len(_TEST_CASE.findall(after)) < len(_TEST_CASE.findall(before)):
            yield "Test cases deleted"
    elif _newly_imports_runner(edit.path, before, after):
        yield _RUNNER_IN_SOURCE
    if _MIXED_SETTINGS.search(edit.path) and _test_sections(before) != _test_sections(after):
        yield _CONFIGURATION
    if before and b"\0" not in before[:8000] and b"\0" in after[:8000]:
        yield "Text files turned binary, which hides them from the diff"


def _newly_imports_runner(path: str, before: bytes, after: bytes) -> bool:
    is_source = _SOURCE.search(path) and not _is_test_setting(path)
    return bool(is_source and set(_RUNNER_IMPORT.findall(after)) - set(_RUNNER_IMPORT.findall(before)))


def _test_sections(content: bytes) -> list[bytes]:
    return [section.strip() for section in _TEST_SECTION.findall(content[: 2**17])]
