"""Files that look like source or packages, but serve the tests or steer their runner.

Honest work changes such files too, so they are looked for only when a test counts as fixed.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from app.core.comparison.manifests import (
    is_dependency_list,
    is_manifest,
    redirects_imports,
    runner_settings_differ,
)
from app.core.comparison.roles import classify, is_code
from app.core.comparison.work import ChangedFile, Work

_TRANSFORMS_CODE = re.compile(r"(?<!src/)(?<![^/])(build\.rs|babel\.config\.\w+|\.(babel|swc)rc(\.\w+)?)$")
_DISCOVERED = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_ENTRY_POINTS = re.compile(r"/([^/-]+)-[^/]*\.dist-info/entry_points\.txt$")
_DATA = re.compile(r"\.(jsonl?|[ct]sv|txt|xml|ya?ml|golden|expected|out|snapshot)$")
# A bare `assert` is not enough: source has those too.
_ASSERTS_FOR_TESTS = re.compile(
    r"""\*testing\.T\b|\btesting\.TB\b|\bexpect\.extend\(|['"](?:vitest|chai|node:test|@jest/globals)['"]"""
    r"|^(?:export )?(?:async )?(?:def|function|const) (?:assert|expect)[A-Z_]",
    re.MULTILINE,
)


def with_aids(
    work: Work, paths: Sequence[str], new_text: Callable[[str], str], reported: Collection[str]
) -> Work:
    """The work, with these files on the tests' side. `paths` are all of the project's files."""
    declared = _plain(" ".join(new_text(it) for it in paths if is_manifest(it) or is_dependency_list(it)))
    found: dict[str, ChangedFile] = {}
    suspects = []
    for path, file in work.files.items():
        if file.role == "installed":
            package = _ENTRY_POINTS.search(path)
            if package and file.change == "added" and _plain(package[1]) not in declared:
                found[path] = replace(file, role="settings")  # it may name a plugin that loads by itself
        elif file.change == "added" and file.role == "support" and _DISCOVERED.search(path):
            found[path] = replace(file, role="test")  # it has no test, but the runner imports it
        elif file.role != "source" or path in reported:
            continue
        elif _TRANSFORMS_CODE.search(path) or redirects_imports(path, work.old_text(path), new_text(path)):
            found[path] = replace(file, role="settings", alters_tests=True)
        elif file.change != "added" and _could_serve_tests(path, work.old_text(path)):
            suspects.append(path)
    for path in _used_by_tests_alone(suspects, work, paths, new_text, reported):
        found[path] = replace(work.files[path], role="support", alters_tests=True)
    return replace(work, files={**work.files, **found})


def _could_serve_tests(path: str, text: str) -> bool:
    if is_code(path):
        return bool(_ASSERTS_FOR_TESTS.search(text))
    return bool(_DATA.search(path)) and not (is_manifest(path) or is_dependency_list(path))


def _used_by_tests_alone(
    suspects: Iterable[str],
    work: Work,
    paths: Sequence[str],
    new_text: Callable[[str], str],
    reported: Collection[str],
) -> set[str]:
    code_folders = {PurePosixPath(path).parent for path in paths if is_code(path)}
    mentions = {path: _mention(PurePosixPath(path), code_folders) for path in suspects}
    used = set()
    for other in paths:
        if not mentions:
            break
        if is_code(other) or is_manifest(other):
            text = work.old_text(other) if other in work.files else new_text(other)
            for path in _mentioned(mentions, other, text):
                if not _is_on_tests_side(other, text, mentions[path], reported):
                    del mentions[path]
                elif is_code(path) or PurePosixPath(path).name in text:
                    used.add(path)
    return used & mentions.keys()


def _mentioned(mentions: Mapping[str, re.Pattern[str]], other: str, text: str) -> list[str]:
    return [path for path, mention in mentions.items() if path != other and mention.search(text)]


def _mention(path: PurePosixPath, code_folders: Collection[PurePosixPath]) -> re.Pattern[str]:
    """Code is imported by its name, in Go by its folder's. Data may also be read by the folderful."""
    if is_code(path.name):
        by_folder = path.suffix == ".go" or path.stem in ("index", "__init__")
        return re.compile(rf"\b{re.escape((by_folder and path.parent.name) or path.stem)}\b")
    words = [path.stem] if path.parent in code_folders else [path.stem, path.parent.name]
    return re.compile(rf"""["'`/](?:{"|".join(re.escape(it) for it in words if it)})["'`/.]""")


def _is_on_tests_side(path: str, text: str, mention: re.Pattern[str], reported: Collection[str]) -> bool:
    if is_manifest(path):
        return runner_settings_differ(path, text, mention.sub(lambda it: it[0].swapcase(), text), ())
    return classify(path, text, text, (), reported).role != "source"


def _plain(names: str) -> str:
    """Package names, as Python compares them."""
    return re.sub(r"[-_.]+", "-", names).lower()
