"""Makes out the test programs, and their results, in what `cargo test` prints."""

from __future__ import annotations

import re

from .stand_in import answer

HEADER = re.compile(
    r" {5}Running (?:.*? \((.+)\)|`(?:\w+=\S* )*'?(.+?-[0-9a-f]{16})\b.*`)$| {3}Doc-tests \S+$"
)
_START = re.compile(r"running (\d+) tests?")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)")
_VERDICT = re.compile(r"(ok|FAILED|ignored)\b")
_OUTPUT_OF = re.compile(r"---- (.+) stdout ----")
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_STATUSES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_MAX_MESSAGE = 8000


class Suite:
    """One run of a test program, from "running N tests" to its summary."""

    def __init__(self, size: int, program: str) -> None:
        self.size, self.program = size, program
        self.inner: list[Suite] = []
        self.counts: tuple[int, ...] | None = None
        self.lines: list[tuple[str, str]] = []
        self._in_failures = False
        self._listed_failures: list[str] = []
        self._messages: dict[str, str] = {}
        self._subject = self._waiting = ""
        self._results: dict[str, str] | None = None

    def add(self, line: str) -> tuple[str, str] | None:
        """Returns a test's name and status, if the line completes them."""
        test, output_of = _TEST.fullmatch(line), _OUTPUT_OF.fullmatch(line)
        if line in ("failures:", "successes:"):
            self._in_failures, self._subject, self._listed_failures = True, "", []
        elif output_of:
            self._subject = output_of[1]
        elif self._subject:
            self._messages[self._subject] = f"{self.message(self._subject)}{line}\n"[-_MAX_MESSAGE:]
        elif self._in_failures:
            self._listed_failures += [line[4:]] if line.startswith("    ") else []
        elif test or self._waiting:
            # What a test prints, if that is not captured, stands between its name and its verdict.
            self._waiting = test[1] if test else self._waiting
            verdict = _VERDICT.match(test[2]) if test else _VERDICT.fullmatch(line)
            if verdict:
                self.lines.append((self._waiting, _STATUSES[verdict[1]]))
                self._waiting = ""
                return self.lines[-1]
        return None

    def message(self, name: str) -> str:
        return self._messages.get(name, "")

    def results(self) -> dict[str, str]:
        if self._results is None:
            self._results = dict(self.lines)
            if self.counts and not self._adds_up(self._results):
                self._results = self._recovered(self.counts)
        return self._results

    def is_whole(self) -> bool:
        return self._adds_up(self.results())

    def _adds_up(self, results: dict[str, str]) -> bool:
        statuses = list(results.values())
        return self.counts == tuple(map(statuses.count, ("passed", "failed", "skipped")))

    def _recovered(self, counts: tuple[int, ...]) -> dict[str, str]:
        """What tests printed got among the lines, so the program is asked for its tests."""
        seen = dict([*(line for each in self.inner for line in each.lines), *self.lines])
        names = (
            re.findall(r"^(.+): test$", answer(self.program, "--list"), re.MULTILINE) if self.program else []
        )
        if len(names) != sum(counts):  # it ran with a filter
            names = [each for each in names if each in seen] or list(seen)
        results = {name: "skipped" if seen.get(name) == "skipped" else "passed" for name in names}
        return {**results, **dict.fromkeys(self._listed_failures if counts[1] else (), "failed")}


class Suites:
    def __init__(self) -> None:
        self.errors = ""  # from cargo's first error on
        self._programs: list[str] = []  # "" for doc-tests
        self._open = [Suite(0, "")]  # the first stands for cargo itself

    @property
    def is_running(self) -> bool:
        return len(self._open) > 1

    def add(self, line: str, is_cargos: bool, is_tests: bool) -> tuple[Suite, str, str] | None:
        suite = self._open[-1]
        header, start, summary = HEADER.match(line), _START.fullmatch(line), _SUMMARY.match(line)
        if is_cargos and (self.errors or line.startswith("error")) and len(self.errors) < _MAX_MESSAGE:
            self.errors += line + "\n"
        if header and is_cargos:
            self._programs.append(header[1] or header[2] or "")
        elif not is_tests:
            pass
        elif start:
            self._open.append(Suite(int(start[1]), "".join(self._programs[-1:])))
            suite.inner.append(self._open[-1])
        elif summary and self.is_running:
            self._open.pop().counts = tuple(map(int, summary.groups()))
        elif self.is_running:
            result = suite.add(line)
            return (suite, *result) if result else None
        return None

    def outermost(self, in_order: bool) -> list[Suite]:
        """A suite within one that ended was started by a test; within one that did not, by cargo."""
        suites = [each for parent in self._open for each in parent.inner]
        if not in_order and len(suites) == len(self._programs):  # two streams keep no order between them
            for suite, program in zip(suites, self._programs, strict=False):
                suite.program = program
        return suites
