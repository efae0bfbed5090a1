"""Reads `go test`: runs it with -json, and prints what it would have printed without."""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
from typing import Any

from .go_output import GoOutput
from .journal import Journal, Workspace
from .stand_in import answer, exit_code, run_unread, text_of, upwards

_TEST = re.compile(r"^func\s+((?:Test|Example|Fuzz)\w*)\s*\(", re.MULTILINE)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_SOURCE = re.compile(r"^(\S.*?\.go):\d+:", re.MULTILINE)
_FRAMING = re.compile(r"=== [A-Z]+ |\s*--- [A-Z]+: ")
_STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_RUN_NO_TESTS = {"bench", "c", "fuzz", "h", "help", "list", "n"}
_SWITCHES = re.compile(  # the flags that take no value
    "a|artifacts|asan|benchmem|buildvcs|c|cover|failfast|fullpath|h|help|json|linkshared|modcacherw|msan|n"
    "|race|short|trimpath|v|work|x"
)
_MAX_MESSAGE = 8000


def main(argv: list[str]) -> int:
    at = 3 if argv[1] == "-C" else 2 if argv[1].startswith("-C=") else 1
    if argv[at : at + 1] != ["test"]:
        run_unread(argv)
    flags, packages = _flags([*argv[1:at], *os.environ.get("GOFLAGS", "").split(), *argv[at + 1 :]])
    if flags.keys() & _RUN_NO_TESTS:
        run_unread(argv)
    folder, workspace = os.path.abspath(flags.get("C", ".")), Workspace()
    selects = workspace.selected is not None and "run" not in flags
    journal = Journal("go", answer(argv[0], "env", "GOVERSION"), selects=selects)
    added = ["-json", *([_selection(workspace)] if selects else [])]
    at += 3 if argv[at + 1 : at + 2] == ["-C"] else 2 if "".join(argv[at + 1 :]).startswith("-C=") else 1
    on = {name for name, value in flags.items() if value != "false"}
    rest = argv[at:] if "json" in on else _without_verbose(argv[at:])
    process = subprocess.Popen([*argv[:at], *added, *rest], stdout=subprocess.PIPE)
    output = GoOutput(as_json="json" in on, verbose="v" in on, shows_passed=not packages)
    results = _Results(argv[0], folder, packages)
    for line in map(os.fsdecode, process.stdout or ()):
        event = _event(line)
        output.add(line, event)
        results.add(event)
    output.finish()
    code = exit_code(process)
    journal.end(results.report(journal, code, "failfast" in on))
    return code


def _flags(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    flags, packages, rest = {}, [], iter(arguments)
    for argument in rest:
        name, has_value, value = re.sub(r"^-+(test\.)?", "", argument).partition("=")
        if not argument.startswith("-"):
            packages.append(argument)
        elif name in ("args", ""):
            break
        else:
            flags[name] = value if has_value or _SWITCHES.fullmatch(name) else next(rest, "")
    return flags, packages


def _without_verbose(arguments: list[str]) -> list[str]:
    """-v would replace the marked lines of -json by plain ones, which what a test prints can resemble."""
    end = arguments.index("-args") if "-args" in arguments else len(arguments)
    kept = [each for each in arguments[:end] if not re.fullmatch(r"--?(test\.)?v(=true|=false)?", each)]
    return kept + arguments[end:]


def _selection(workspace: Workspace) -> str:
    files = [os.path.join(workspace.top, each) for each in workspace.selected or ()]
    names = {name for each in files if each.endswith("_test.go") for name in _TEST.findall(text_of(each))}
    return f"-run=^({'|'.join(sorted(names))})$"


def _event(line: str) -> dict[str, Any]:
    """Empty for a line of plain text, which Go before 1.24 prints for a package that does not build."""
    try:
        event = json.loads(line)
    except ValueError:
        unbuilt = re.fullmatch(r"FAIL\s+(\S+) \[\w+ failed\]\n", line)
        return {"Action": "fail", "Package": unbuilt[1], "Plain": True} if unbuilt else {}
    return event if isinstance(event, dict) else {}


class _Results:
    def __init__(self, go: str, folder: str, patterns: list[str]) -> None:
        self._go, self._folder, self._patterns = go, folder, patterns
        self._statuses: dict[tuple[str, str], str] = {}  # by package and test; "" while it runs
        self._printed: dict[tuple[str, str], str] = {}
        self._reached_end: set[str] = set()
        self._files: dict[str, dict[str, str]] = {}

    def add(self, event: dict[str, Any]) -> None:
        action, text = event.get("Action"), event.get("Output", "")
        key = (event.get("Package") or event.get("ImportPath", ""), event.get("Test", ""))
        if self._statuses.get(key) == "failed" and not text:  # -count runs a test again
            return
        if action in ("start", "run"):
            self._statuses[key] = ""
        elif action in _STATUSES:
            self._statuses[key] = _STATUSES[action]
            if action != "fail":
                self._printed.pop(key, None)
            elif "FailedBuild" in event:
                self._printed[key] = self._printed.get((event["FailedBuild"], ""), "")
        elif text in ("PASS\n", "FAIL\n") and not key[1]:
            self._reached_end.add(key[0])
        elif text and not _FRAMING.match(text) and len(self._printed.get(key, "")) < _MAX_MESSAGE:
            self._printed[key] = self._printed.get(key, "") + text

    def report(self, journal: Journal, code: int, fail_fast: bool) -> str:
        failed = {
            package for (package, test), status in self._statuses.items() if test and status in ("failed", "")
        }
        cut_short, vanished = bool(code and not failed) or bool(failed and fail_fast), False
        for (package, test), status in self._statuses.items():
            message = self._printed.get((package, test), "")
            if test:
                file = self._file(package, test)
                journal.add(file, test if file else f"{package}.{test}", status or "failed", message)
                continue
            if package not in self._reached_end:
                vanished |= status in ("passed", "")
                cut_short |= status == "failed"
            if status == "failed" and package not in failed:
                blamed = _SOURCE.search(message)
                path = os.path.join(self._folder, blamed[1]) if blamed else self._package_folder(package)
                journal.add(path, "", "failed", message or f"{package} failed.")
                cut_short = True
        return "vanished" if vanished else "cut_short" if cut_short else "complete"

    def _file(self, package: str, test: str) -> str:
        if package not in self._files:
            folder = self._package_folder(package)
            names = sorted(os.listdir(folder), reverse=True) if folder else []
            files = [os.path.join(folder, each) for each in names if each.endswith("_test.go")]
            self._files[package] = {name: file for file in files for name in _TEST.findall(text_of(file))}
        return self._files[package].get(test.partition("/")[0], "")

    def _package_folder(self, package: str) -> str:
        top, module = self._module
        guess = top + package[len(module) :]
        if module and f"{package}/".startswith(f"{module}/") and os.path.isdir(guess):
            return guess
        return self._listed.get(package, "")

    @functools.cached_property
    def _module(self) -> tuple[str, str]:
        for folder in upwards(self._folder):
            found = _MODULE.search(text_of(os.path.join(folder, "go.mod")))
            if found:
                return folder, found[1]
        return "", ""

    @functools.cached_property
    def _listed(self) -> dict[str, str]:
        """Asking Go takes time, so it is kept for packages outside the nearest module."""
        listing = answer(
            self._go, "-C", self._folder, "list", "-e", "-f", "{{.ImportPath}} {{.Dir}}", *self._patterns
        )
        return {line.partition(" ")[0]: line.partition(" ")[2] for line in listing.splitlines()}
