"""Reads the JUnit XML that a check wrote under $AUTOPILOT_REPORTS."""

import os
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from app.core.test_results import RunnerReport, Status, TestResult
from app.core.text import clean
from app.workspace.checks.runners.limits import MAX_TESTS, MESSAGE_LENGTH, Allowance, Unreadable, numbered

_MAX_DEPTH = 100
_MAX_ELEMENTS = 8 * MAX_TESTS
_SUITES = ("testsuites", "testsuite")
_FAILURES = ("failure", "error")


def read_junit(folder: Path, workspace: str, allowance: Allowance) -> RunnerReport | None:
    """None if there is no such XML. Other files, such as a coverage report, are passed over."""
    reader, path, problem = _Reader(workspace, allowance), folder, ""
    try:
        for path in allowance.files(folder) if os.path.lexists(folder) else ():
            if path.is_symlink():
                raise Unreadable("it is a link")
            if path.suffix.lower() == ".xml":
                reader.read(allowance.read(path))
    except (OSError, Unreadable, expat.ExpatError, LookupError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)[:200]
        problem = clean(f"{path.name} cannot be read: {cause}.")
    if not (problem or reader.found):
        return None
    return RunnerReport(
        "junit", numbered(reader.tests), "vanished" if problem else "complete", problem=problem
    )


class _OtherXml(Exception):
    pass


@dataclass
class _Element:
    tag: str
    file: str
    name: str
    status: Status = "passed"
    message: str = ""
    failures_before: int = 0


class _Reader:
    def __init__(self, workspace: str, allowance: Allowance) -> None:
        self.tests: list[TestResult] = []
        self.found = False
        self._workspace, self._allowance = workspace, allowance
        self._open: list[_Element] = []
        self._elements = self._failures = 0

    def read(self, content: bytes) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.AttlistDeclHandler = self._refuse_declaration
        try:
            # Many tools write colour codes, which XML forbids. DEL stands in for their first byte.
            parser.Parse(content.lstrip().replace(b"\x1b[", b"\x7f["), True)
        except _OtherXml:
            return

    def _refuse_declaration(self, *_: object) -> None:
        raise Unreadable("it declares entities or defaults, which could expand without bound")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if not self._open and tag not in (*_SUITES, "testcase"):
            raise _OtherXml
        self.found = True
        self._elements += 1
        if self._elements > _MAX_ELEMENTS or len(self._open) > _MAX_DEPTH:
            raise Unreadable("it has too many elements")
        parent = self._open[-1] if self._open else _Element("", "", "")
        file = attributes.get("file") or attributes.get("filepath") or parent.file
        name = attributes.get("name", "")
        element = _Element(
            tag, file[: 2 * MESSAGE_LENGTH], name[:MESSAGE_LENGTH], failures_before=self._failures
        )
        if tag == "testcase":
            group = attributes.get("classname") or (parent.name if parent.tag == "testsuite" else "")
            element.name = f"{group}.{name}" if group and not name.startswith(group) else name or "unnamed"
            if attributes.get("status") in ("notrun", "disabled", "skipped"):
                element.status = "skipped"
            elif attributes.get("status") in ("fail", "failed"):
                element.status = "failed"
        elif tag in _SUITES:
            if any(attributes.get(count, "").strip("0 ") for count in ("failures", "errors")):
                element.status, element.message = "failed", "The suite counts a failure, and lists none."
        elif tag in _FAILURES:
            parent.status, element.message = "failed", attributes.get("message", "")[:MESSAGE_LENGTH] + "\n"
        elif tag == "skipped" and parent.status != "failed":
            parent.status = "skipped"
        self._open.append(element)

    def _text(self, text: str) -> None:
        element = self._open[-1]
        if element.tag in _FAILURES and len(element.message) < 2 * MESSAGE_LENGTH:
            element.message += text[: 2 * MESSAGE_LENGTH]

    def _end(self, _: str) -> None:
        element = self._open.pop()
        unlisted = element.status == "failed" and element.failures_before == self._failures
        if element.tag in _FAILURES:
            self._open[-1].message = element.message
        elif element.tag == "testcase" or (element.tag in _SUITES and unlisted):
            self._failures += element.status == "failed"
            file = os.path.normpath(element.file).removeprefix(f"{self._workspace}/") if element.file else ""
            message = element.message.replace("\x7f[", "\x1b[")
            self.tests.append(self._allowance.test(file, element.name, element.status, message))
