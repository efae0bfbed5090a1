"""Files such as package.json, which hold a runner's settings beside a list of dependencies."""

import json
import re
import tomllib
from collections.abc import Collection
from typing import Any

_MANIFEST = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml)$")
_DEPENDENCY_LIST = re.compile(r"(^|/)(go\.(mod|sum)|[^/]*[.-]lock(\.json|\.yaml)?|requirements[^/]*\.txt)$")
_SECTION = re.compile(r"^(?=\[)", re.MULTILINE)
_RUNNERS = ("pytest", "coverage", "tox", "jest", "vitest", "mocha", "ava", "c8", "nyc", "poe")
_PACKAGE_MANAGERS = ("uv", "poetry", "pdm", "hatch")  # their tables list dependencies
_CARGO = ("test", "profile.test")


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def is_dependency_list(path: str) -> bool:
    return bool(_DEPENDENCY_LIST.search(path))


def redirects_imports(path: str, old: str, new: str) -> bool:
    """Whether a name in package.json's `imports` now leads to another file."""
    if not (is_manifest(path) and path.endswith(".json")):
        return False
    now = _imports(_package(new))
    return any(now.get(name, target) != target for name, target in _imports(_package(old)).items())


def runner_settings_differ(path: str, old: str, new: str, words: Collection[str]) -> bool:
    """`words` are those of the checks' commands, which may name further tools and scripts."""
    return _settings(path, old, words) != _settings(path, new, words)


def with_old_runner_settings(path: str, old: str, new: str, words: Collection[str]) -> str:
    """The new file with the old one's settings. Where the two cannot be joined, the old file."""
    if path.endswith(".json"):
        joined = _join_packages(_package(old), _package(new), words)
    else:
        kept = [each for each in _SECTION.split(new) if not _is_runners(each, words)]
        joined = "\n".join([*kept, *(each for each in _SECTION.split(old) if _is_runners(each, words))])
    return old if runner_settings_differ(path, old, joined, words) else joined


def _settings(path: str, text: str, words: Collection[str]) -> object:
    text = text.lstrip("\ufeff")
    if path.endswith(".json"):
        package = _package(text)
        return _scripts_in_use(package, words), {name: package.get(name) for name in _RUNNERS}
    if path.endswith(".cfg"):
        return [each.split() for each in _SECTION.split(text) if _is_runners(each, words)]
    try:
        tables = tomllib.loads(text)
    except ValueError, RecursionError:
        return text
    return {name: _look_up(tables, name) for name in _table_names(words)}


def _table_names(words: Collection[str]) -> list[str]:
    tools = sorted({*_RUNNERS, *words}.difference(_PACKAGE_MANAGERS))
    return [*(f"tool.{name}" for name in tools), "project.entry-points.pytest11", "tool.pdm.scripts", *_CARGO]


def _look_up(value: Any, dotted: str) -> object:
    for name in dotted.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _is_runners(section: str, words: Collection[str]) -> bool:
    """setup.cfg writes [tool:pytest], [coverage:run] and [flake8]."""
    header = re.match(r"\[+\s*([^\]\n]*)", section)
    name = f"{header[1].strip().replace(':', '.')}." if header else ""
    return any(
        f"{prefix}{name}".startswith(f"{each}.") for each in _table_names(words) for prefix in ("", "tool.")
    )


def _package(text: str) -> dict[str, Any]:
    try:
        package = json.loads(text.lstrip("\ufeff"))
    except ValueError, RecursionError:
        return {}
    return package if isinstance(package, dict) else {}


def _scripts(package: dict[str, Any]) -> dict[str, Any]:
    return scripts if isinstance(scripts := package.get("scripts"), dict) else {}


def _imports(package: dict[str, Any]) -> dict[str, Any]:
    return imports if isinstance(imports := package.get("imports"), dict) else {}


def _scripts_in_use(package: dict[str, Any], words: Collection[str]) -> dict[str, Any]:
    """`test`, those that a check names, and those that they call."""
    scripts, used, pending = _scripts(package), {}, ["test", *words]
    while pending:
        word = pending.pop()
        for name in (word, f"pre{word}", f"post{word}"):
            if name in scripts and name not in used:
                used[name] = scripts[name]
                pending += re.findall(r"[\w:.-]+", str(scripts[name]))
    return used


def _join_packages(old: dict[str, Any], new: dict[str, Any], words: Collection[str]) -> str:
    replaced = _scripts_in_use(new, words)
    scripts = {name: text for name, text in _scripts(new).items() if name not in replaced}
    joined = {name: value for name, value in new.items() if name not in _RUNNERS}
    joined |= {name: old[name] for name in _RUNNERS if name in old}
    if imports := _imports(new) | _imports(old):
        joined["imports"] = imports
    return json.dumps(joined | {"scripts": scripts | _scripts_in_use(old, words)}, indent=2)
