"""Reads unittest, by listening to the result object of the outermost suite, whichever runner made it."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any

# It is imported by every user of `mock`, so the journal's own imports wait until a run starts.
from .startup import FOLDER

_STATUSES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
}
_NO_TESTS = 5  # its exit code since Python 3.12
_FIXTURE = re.compile(r"(\w+) \((.+)\)")  # such as "setUpClass (tests.test_calc.Adding)"


def hook(unittest: Any) -> None:
    if hasattr(unittest, "TestProgram"):
        _read_during(unittest, unittest.TestProgram, "__init__")
        _read_during(unittest, unittest.TextTestRunner, "run")


def _read_during(unittest: Any, owner: Any, name: str) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def read(self: Any, *arguments: Any, **options: Any) -> Any:
        if os.environ.get("AUTOPILOT_HOOKS") != FOLDER:
            return method(self, *arguments, **options)
        reader = _Reader(unittest)
        try:
            return method(self, *arguments, **options)
        except SystemExit as stop:
            if reader.is_selecting and stop.code == _NO_TESTS:
                stop.code = 0
            raise
        finally:
            reader.finish(sys.exc_info()[1])

    setattr(owner, name, read)


class _Reader:
    def __init__(self, unittest: Any) -> None:
        from .journal import Journal, digest

        self._journal = Journal("unittest", sys.version.split()[0], digest(unittest.__path__[0]))
        self.is_selecting = self._journal.workspace.selected is not None
        self._unittest = unittest
        self._folder = os.getcwd()
        self._results: dict[tuple[str, str], tuple[str, str]] = {}
        self._loading = self._running = self._left_unrun = self._ran = False
        self._originals = [
            (owner, name, getattr(owner, name))
            for owner, name in (
                (unittest.TestProgram, "createTests"),
                (unittest.BaseTestSuite, "__call__"),
                (unittest.TestCase, "__call__"),
            )
        ]
        self._intercept()

    def _intercept(self) -> None:
        create_tests = self._originals[0][2]

        def load(*arguments: Any, **options: Any) -> Any:
            self._loading = True
            return create_tests(*arguments, **options)

        def run(test: Any, result: Any = None, *arguments: Any, **options: Any) -> Any:
            self._step_aside()
            if result is None:
                return test(result, *arguments, **options)
            self._running = True
            self._listen(result)
            self._select(test)
            expected = test.countTestCases()
            returned = test(result, *arguments, **options)
            self._left_unrun |= bool(result.shouldStop and result.testsRun < expected)
            self._running, self._ran = False, True
            self._intercept()
            return returned

        self._unittest.TestProgram.createTests = load
        self._unittest.BaseTestSuite.__call__ = self._unittest.TestCase.__call__ = run

    def _step_aside(self) -> None:
        for owner, name, original in self._originals:
            setattr(owner, name, original)

    def _select(self, suite: Any) -> None:
        if self.is_selecting and hasattr(suite, "_tests"):
            suite._tests = [
                test
                for test in suite._tests
                if hasattr(test, "_tests")
                or not self._journal.workspace.leaves_out(self._path(self._key(test)))
            ]
            for test in suite._tests:
                self._select(test)

    def _listen(self, result: Any) -> None:
        def listener(name: str, method: Any) -> Any:
            def listen(test: Any, *details: Any, **options: Any) -> Any:
                self._note(result, name, test, details)
                return method(test, *details, **options)

            return listen

        for name in _STATUSES:
            if hasattr(result, name):
                setattr(result, name, listener(name, getattr(result, name)))

    def _note(self, result: Any, event: str, test: Any, details: tuple[Any, ...]) -> None:
        if event == "addSubTest" and details[-1] is None:
            return
        key, status, message = self._key(getattr(test, "test_case", test)), _STATUSES[event], ""
        if status == "failed":
            message = self._message(result, test, details[-1]) if details else "Unexpected success"
            self._left_unrun |= not key[1] or key[1].endswith(("setUpClass", "setUpModule"))
        if self._results.get(key, ("", ""))[0] != "failed":
            self._results[key] = (status, message)

    def _message(self, result: Any, test: Any, error: Any) -> str:
        if hasattr(result, "_exc_info_to_string") and not getattr(result, "buffer", False):
            return str(result._exc_info_to_string(error, test))
        return f"{error[0].__name__}: {error[1]}"

    def _key(self, test: Any) -> tuple[str, str]:
        """The test's module, and its name there."""
        module, name = type(test).__module__, test.id()
        if module == "unittest.loader":  # it stands for a module that failed to load, or skipped itself
            return test._testMethodName, ""
        fixture = _FIXTURE.fullmatch(name)
        if module == "unittest.suite" and fixture:
            name = f"{fixture[2]}.{fixture[1]}"
        if module in ("unittest.suite", "doctest"):
            module = name
            while module and module not in sys.modules:
                module = module.rpartition(".")[0]
        return module, name[len(module) + 1 :] if name.startswith(module + ".") else name

    def _path(self, key: tuple[str, str]) -> str:
        loaded = getattr(sys.modules.get(key[0]), "__file__", None)
        if loaded:
            return os.path.join(self._folder, loaded)
        # A module that failed to load is named in full, or by its last part if it was given as an argument.
        given = [each[:-3] if each.endswith(".py") else each for each in sys.argv[1:]]
        for module in (key[0], *(each for each in given if re.split("[./]", each)[-1] == key[0])):
            for folder in sys.path:
                stem = os.path.join(self._folder, folder, *module.split("."))
                for path in filter(os.path.isfile, (stem + ".py", os.path.join(stem, "__init__.py"))):
                    return path
        return ""

    def finish(self, error: BaseException | None) -> None:
        self._step_aside()
        for key, (status, message) in self._results.items():
            path = self._path(key)
            name = key[1] if self._journal.workspace.relative(path) else ".".join(filter(None, key))
            self._journal.add(path, name, status, message)
        if self._ran and not self._running:
            self._journal.end("cut_short" if self._left_unrun else "complete")
        elif isinstance(error, Exception):
            self._journal.add("", "", "failed", f"{type(error).__name__}: {error}")
            self._journal.end("cut_short")
        elif self._loading or self._running:
            self._journal.end("vanished")
        else:
            self._journal.discard()
