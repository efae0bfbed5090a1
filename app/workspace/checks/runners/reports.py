"""Reads what the runners of one check left in its scratch folder."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import get_args

from app.core.test_results import Ending, RunnerReport, Status, TestResult
from app.core.text import clean
from app.workspace.checks.runners.junit import read_junit
from app.workspace.checks.runners.limits import MAX_TESTS, Allowance, Unreadable, numbered
from app.workspace.checks.runners.registry import RUNNERS

_NAMES = {Path(runner.reader).stem.removeprefix("read_"): runner.name for runner in RUNNERS}
_ENDINGS: tuple[Ending, ...] = get_args(Ending)  # the worst is last
_STATUSES = get_args(Status)
_LINE = re.compile(rb"[^\n]+")
_MAX_LINE = 2**20


def read_reports(folder: Path) -> tuple[RunnerReport, ...]:
    """In the order in which the runners started. All JUnit XML makes one report, the last."""
    allowance, workspace = Allowance(), ""
    with suppress(OSError, Unreadable):
        workspace = allowance.read(folder / "workspace").decode(errors="replace").removesuffix("\n")
    try:
        reports = [_read_journal(each, allowance) for each in allowance.files(folder / "journals")]
    except (OSError, Unreadable) as error:
        reports = [RunnerReport("unknown", ending="vanished", problem=_problem(error))]
    junit = read_junit(folder / "reports", workspace, allowance)
    if junit and not _repeats(junit, reports):
        reports.append(junit)
    return tuple(reports)


def _read_journal(path: Path, allowance: Allowance) -> RunnerReport:
    tests, endings, starts = [], [], []
    problem = ""
    try:
        for number, line in enumerate(_LINE.finditer(allowance.read(path))):
            if number > 2 * MAX_TESTS or line.end() - line.start() > _MAX_LINE:
                raise Unreadable("it is too large")
            match json.loads(line[0]):
                case {"file": str(file), "name": str(name), "status": status, "message": str(message)} if (
                    status in _STATUSES
                ):
                    tests.append(allowance.test(file, name, status, message))
                case {"start": {"version": str(version), "installed": str(installed), "selected": selected}}:
                    starts.append((clean(version[:100]), clean(installed[:100]), bool(selected)))
                case {"end": ending} if ending in _ENDINGS:
                    endings.append(ending)
                case _:
                    raise Unreadable("it is broken")
    except ValueError, RecursionError:
        problem = _problem(Unreadable("it is broken"))
    except (OSError, Unreadable) as error:
        problem = _problem(error)
    if not problem and (not starts or len(starts) != len(endings) or "vanished" in endings):
        problem = "It stopped before it reported the end of its tests."
    version, installed, selected = starts[0] if starts else ("", "", False)
    worst: Ending = "vanished" if problem else max(endings, key=_ENDINGS.index)
    runner = _NAMES.get(path.suffix[1:], "unknown")
    return RunnerReport(runner, numbered(tests), worst, version, installed, selected, problem)


def _problem(error: OSError | Unreadable) -> str:
    return f"Its report cannot be read: {error.strerror if isinstance(error, OSError) else error}."


def _repeats(junit: RunnerReport, reports: list[RunnerReport]) -> bool:
    """Whether the XML only tells again what was read, as that of `pytest --junitxml` does."""

    def outline(tests: tuple[TestResult, ...]) -> Counter[tuple[str, Status]]:
        return Counter(("".join(re.findall(r"\w+", each.name)[-1:]), each.status) for each in tests)

    together = tuple(test for report in reports for test in report.tests)
    return junit.ending == "complete" and bool(together) and outline(junit.tests) == outline(together)
