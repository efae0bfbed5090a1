"""A pytest plugin that leaves out the files that were not asked for, without importing them."""

from __future__ import annotations

from typing import Any

import pytest
from _pytest.reports import CollectReport

from .journal import Workspace

_workspace = Workspace()


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    is_file = isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package)
    if is_file and _workspace.leaves_out(str(getattr(collector, "path", None) or collector.fspath)):
        return CollectReport(collector.nodeid, "passed", None, [])
    return None


def pytest_configure(config: Any) -> None:
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage:  # a part of the tests cannot reach the threshold for all
        coverage.options.cov_fail_under = 0


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config: Any) -> None:
    """The workers collect for themselves, from these arguments."""
    given = config.invocation_params
    object.__setattr__(given, "args", ("-p", __name__, *given.args))
