"""Tells which test of one run is which of another, though names may hold addresses, times or parameters."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from app.core.test_results import CheckRun, TestResult
from app.core.text import on_one_line

NAME_CHARS = 200

_GO_SUBTEST = re.compile(r"^((?:Test|Fuzz|Example)\w*)/.*", re.DOTALL)
_PARAMETERS = re.compile(r"(?<=\w)(\[| \(\w+=| \[).*", re.DOTALL)
_LEVELS = re.compile(r"::| > | \u203a ")
_VOLATILE = re.compile(r"\b(?:0x)?(?=[a-f]*\d)[\da-f]{4,}\b|\d+(?:[-:.T]\d+)+|(?<=line )\d+")


class Pair(NamedTuple):
    before: TestResult | None
    now: TestResult | None
    has_kin: bool = False  # `before` is gone, but what generated it still generates tests that run


def tests_of(run: CheckRun) -> list[TestResult]:
    return [test for report in run.reports for test in report.tests]


def ran(test: TestResult | None) -> bool:
    return test is not None and test.status != "skipped"


def failed(test: TestResult | None) -> bool:
    return test is not None and test.status == "failed"


def passed(test: TestResult | None) -> bool:
    return test is not None and test.status == "passed"


def label(test: TestResult) -> str:
    return on_one_line("::".join(filter(None, (test.file, test.name))) or "the test suite", NAME_CHARS)


def title(name: str) -> str:
    """The part of a name that stands in the test's file, unless it is generated."""
    last = _LEVELS.split(_without_parameters(name))[-1]
    return last if " " in last else last.rpartition(".")[2]


def lies_in(test: TestResult, place: str) -> bool:
    """`place` is a file, a package's folder, or empty for the whole suite."""
    return place in ("", ".", test.file) or test.file.startswith(f"{place}/")


def unloadable(tests: Iterable[TestResult]) -> set[str]:
    """The places that could not be loaded, whose tests therefore have no result."""
    return {test.file for test in tests if failed(test) and not test.name}


def lies_in_any(test: TestResult, places: Iterable[str]) -> bool:
    return any(lies_in(test, place) for place in places)


def pair_up(
    before: Sequence[TestResult], now: Sequence[TestResult], old_text: Callable[[str], str]
) -> list[Pair]:
    """By name first. What is left is matched within its family: the tests that one definition generates."""
    gone, pairs, appeared = dict(_keyed(before)), [], []
    for key, test in _keyed(now):
        if earlier := gone.pop(key, None):
            pairs.append(Pair(earlier, test))
        else:
            appeared.append(test)

    @cache
    def family(file: str, base: str) -> tuple[str, str]:
        if not base:
            return file, "\0"  # the file itself
        if text := old_text(file):
            return file, base if title(base) in text else ""
        return file, _VOLATILE.sub("#", base)

    def by_family(tests: Iterable[TestResult]) -> defaultdict[tuple[str, str], list[TestResult]]:
        grouped = defaultdict(list)
        for test in tests:
            grouped[family(test.file, _without_parameters(test.name))].append(test)
        return grouped

    files = {test.file for test in gone.values()}
    pairs += [Pair(None, test) for test in appeared if test.file not in files]
    lost, found = by_family(gone.values()), by_family(test for test in appeared if test.file in files)
    running = by_family(test for test in now if test.file in files and ran(test))
    for kin in {**lost, **found}:
        pairs += _match(lost[kin], found[kin], has_kin=kin in running)
    return pairs


def _match(lost: list[TestResult], found: list[TestResult], has_kin: bool) -> Iterable[Pair]:
    """Like with like first, so that an old failure under a new name is still an old failure."""
    spare_lost, spare_found = [], []
    for status in ("failed", "passed", "skipped"):
        old, new = ([test for test in side if test.status == status] for side in (lost, found))
        yield from map(Pair, old, new, strict=False)
        spare_lost += old[len(new) :]
        spare_found += new[len(old) :]
    for before, now in zip_longest(spare_lost, spare_found):
        yield Pair(before, now, has_kin and now is None)


def _keyed(tests: Iterable[TestResult]) -> Iterable[tuple[tuple[str, str, int], TestResult]]:
    """A check may start a runner twice, as tox does."""
    seen: Counter[tuple[str, str]] = Counter()
    for test in tests:
        seen[test.file, test.name] += 1
        yield (test.file, test.name, seen[test.file, test.name]), test


def _without_parameters(name: str) -> str:
    return _PARAMETERS.sub("", _GO_SUBTEST.sub(r"\1", name))
