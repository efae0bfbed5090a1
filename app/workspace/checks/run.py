"""Runs one check, and gets a result for each of its tests."""

import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.test_results import CheckRun
from app.disk import disk_errors, remove_folder
from app.workspace.checks.runners.hooks import install_hooks
from app.workspace.checks.runners.reports import read_reports
from app.workspace.checks.shell import TIMED_OUT, Spawn, run_shell


def run_check(
    spawn: Spawn,
    command: str,
    timeout_s: float,
    stop: Event,
    scratch: Path,
    select: Collection[str] | None = None,
) -> CheckRun:
    """`scratch` is a folder outside the workspace. It is made if need be, and nothing is left in it.

    `select` names test files, from the workspace's top. A runner that can then runs only their tests, and its
    report is marked `selected`. If such a run fails though no test did, the selection may be the cause (a
    coverage threshold, say), so the whole check is run instead.
    """
    with disk_errors("prepare a check"):
        scratch.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
    try:
        with disk_errors("prepare a check"):
            preparation = install_hooks(folder, command, select)
        result = run_shell(spawn, command, timeout_s, stop, preparation)
        run = CheckRun(command, result.exit_code, result.output, read_reports(folder))
    finally:
        with suppress(OSError, RecursionError):  # what a check left there must not cost its result
            remove_folder(folder)
    if select is not None and _may_have_failed_for_the_selection(run):
        return run_check(spawn, command, timeout_s, stop, scratch)
    return run


def _may_have_failed_for_the_selection(run: CheckRun) -> bool:
    return (
        run.exit_code not in (0, TIMED_OUT)
        and any(report.selected for report in run.reports)
        and not any(test.status == "failed" for report in run.reports for test in report.tests)
    )
