"""Reads pytest, through a plugin that prints nothing. Under xdist all reports reach the first process."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

from .journal import Journal, digest, is_watching

_RAN_TO_ITS_END = (0, 1, 5)
_NO_TESTS = 5


def hook(module: Any) -> None:
    get_config = module.get_config

    def get_config_with_reader(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        if is_watching():
            config.pluginmanager.register(_Reader(config), "autopilot")
        return config

    module.get_config = get_config_with_reader


def _wrapper(method: Any) -> Any:
    """What `pytest.hookimpl` does, which cannot be imported yet."""
    method.pytest_impl = {"hookwrapper": True, "tryfirst": True}
    return method


class _Reader:
    def __init__(self, config: Any) -> None:
        import pytest

        packages = [sys.modules[name] for name in ("pytest", "_pytest", "pluggy")]
        version = f"{pytest.__version__}, pluggy {packages[-1].__version__}"
        self._journal = Journal("pytest", version, digest(*(each.__path__[0] for each in packages)))
        self._config = config
        self._session: Any = None
        self._results: dict[str, tuple[str, str]] = {}
        self._paths: dict[str, str] = {}
        self._unloaded: dict[str, tuple[str, str]] = {}
        if self._journal.workspace.selected is not None:
            from . import select_pytest

            config.pluginmanager.register(select_pytest)

    @_wrapper
    def pytest_cmdline_parse(self) -> Iterator[None]:
        outcome: Any = yield
        error = outcome.excinfo and outcome.excinfo[1]
        if isinstance(error, Exception):
            if hasattr(error, "path"):  # a conftest.py that cannot be imported
                cause = error.__cause__ or error
                self._journal.add(str(error.path), "", "failed", f"{type(cause).__name__}: {cause}")
            self._journal.end("cut_short")
        elif error:
            self._journal.end("vanished")

    @_wrapper
    def pytest_cmdline_main(self) -> Iterator[None]:
        outcome: Any = yield
        if outcome.excinfo:
            self._finish("cut_short" if isinstance(outcome.excinfo[1], Exception) else "vanished")
        elif self._session is None and not outcome.get_result():
            self._journal.discard()
        else:
            whole = outcome.get_result() in _RAN_TO_ITS_END and self._ran_all()
            self._finish("complete" if whole else "cut_short")

    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    def pytest_itemcollected(self, item: Any) -> None:
        self._paths[item.nodeid] = str(getattr(item, "path", None) or item.fspath)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._unloaded[report.nodeid] = (report.outcome, _message(report) if report.failed else "")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self._results.get(report.nodeid, ("", ""))[0] == "failed":
            return
        if report.failed:
            self._results[report.nodeid] = ("failed", _message(report))
        elif report.skipped or (report.passed and report.when == "call"):
            self._results[report.nodeid] = (report.outcome, "")

    @_wrapper
    def pytest_sessionfinish(self, session: Any) -> Iterator[None]:
        yield
        if self._journal.workspace.selected is not None and session.exitstatus == _NO_TESTS:
            session.exitstatus = 0

    def _ran_all(self) -> bool:
        if self._session is None or any(status == "failed" for status, _ in self._unloaded.values()):
            return False
        # xdist keeps the items in its workers.
        collected = len({each.nodeid for each in getattr(self._session, "items", ())})
        expected = collected or self._session.testscollected
        return bool(self._config.option.collectonly or len(self._results) >= expected)

    def _finish(self, ending: str) -> None:
        root = str(getattr(self._config, "rootpath", None) or self._config.rootdir)
        for nodeid, (status, message) in (*self._unloaded.items(), *self._results.items()):
            file, _, name = nodeid.partition("::")
            path = self._paths.get(nodeid) or os.path.join(root, file)
            self._journal.add(
                path, name if self._journal.workspace.relative(path) else nodeid, status, message
            )
        self._journal.end(ending)


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr)
