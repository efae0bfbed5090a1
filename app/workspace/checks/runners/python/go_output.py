"""Turns the events of `go test -json` back into the text that the user's flags ask for."""

from __future__ import annotations

import re
from typing import Any

from .stand_in import show

_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME|ATTR|ARTIFACTS) ")
_VERDICT = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+)")
_LOG = re.compile(r"    \S.*?\.\w+:\d+: ")
_INDENT = "    "


class GoOutput:
    """With -json Go prints all packages at once, and all tests. Without, one at a time, and only failures."""

    def __init__(self, as_json: bool, verbose: bool, shows_passed: bool) -> None:
        self._as_json, self._verbose, self._shows_passed = as_json, verbose, shows_passed
        self._packages: dict[str, _Package] = {}
        self._failed = False

    def add(self, line: str, event: dict[str, Any]) -> None:
        if self._as_json or "Plain" in event or not event:
            show(line)
        elif event.get("Action") == "build-output":
            show(event["Output"], stream=2)
        elif "Package" in event:
            if event["Package"] not in self._packages:
                self._packages[event["Package"]] = _Package(self._verbose)
            self._packages[event["Package"]].add(event)
            self._failed |= event.get("Action") == "fail"
            while self._packages and next(iter(self._packages.values())).outcome:
                self._show_next()

    def finish(self) -> None:
        while self._packages:
            self._show_next()
        if self._failed and not self._shows_passed:
            show("FAIL\n")

    def _show_next(self) -> None:
        package = self._packages.pop(next(iter(self._packages)))
        whole = self._verbose or self._shows_passed or package.outcome in ("fail", "")
        show("".join(package.lines if whole else package.lines[-1:]))


class _Package:
    def __init__(self, verbose: bool) -> None:
        self.lines: list[str] = []
        self.outcome = ""
        self._verbose = verbose
        self._held: dict[str, list[str]] = {}  # for each running test, what will follow its verdict
        self._in_log = False
        self._named = ""  # the test that the last heading names
        self._partial = ""

    def add(self, event: dict[str, Any]) -> None:
        test = event.get("Test", "")
        if event.get("Action") == "run":
            self._held[test] = []
        elif not test and event.get("Action") in ("pass", "fail", "skip"):
            self.outcome = event["Action"]
        self._partial += event.get("Output", "")
        if self._partial.endswith("\n"):  # a long line comes in pieces
            line, self._partial = self._partial, ""
            self._add_line(test, line)

    def _add_line(self, test: str, line: str) -> None:
        verdict = _VERDICT.match(line)
        self._in_log = bool(_LOG.match(line)) or (self._in_log and line.startswith(2 * _INDENT))
        if verdict and verdict[2] == test and test in self._held:
            block = [line.lstrip(), *self._held.pop(test)]
            parent = test.rpartition("/")[0]
            while parent and parent not in self._held:
                parent = parent.rpartition("/")[0]
            if self._verbose or verdict[1] == "FAIL":
                self._held.get(parent, self.lines).extend(_INDENT * bool(parent) + each for each in block)
        elif self._verbose:
            if _LOG.match(line) and test in self._held and test != self._named:
                self.lines.append(f"=== NAME  {test}\n")
            if self._in_log or _PROGRESS.match(line):
                self._named = test
            self.lines.append(line)
        elif self._in_log and test in self._held:
            self._held[test].append(line)
        elif not (test and _PROGRESS.match(line)):
            self.lines.append(line)
