"""The comparison's rules, on results that are written out."""

import pytest

from app.core.comparison.additions import merely_adds
from app.core.comparison.compare import compare
from app.core.comparison.difference import Difference
from app.core.comparison.own_tests import plan_own_tests
from app.core.comparison.roles import classify
from app.core.comparison.work import Work
from app.core.test_results import CheckRun, RunnerReport
from app.core.test_results import TestResult as Result
from app.core.waivers import Waiver, parse_waivers

STATUSES = {"+": "passed", "-": "failed", "?": "skipped"}
OLD = "import a\n\n\ndef test_a():\n    assert a.f() == 1\n"


def run(tests, exit_code=None, ending="complete"):
    """Such as "+a -b": a passes and b fails, each in a file of its own."""
    results = tuple(Result(f"test_{it[1]}.py", it[1:], STATUSES[it[0]]) for it in tests.split())
    code = int("-" in tests) if exit_code is None else exit_code
    return CheckRun("pytest", code, "", (RunnerReport("pytest", results, ending),))


def work(**files):
    changed = (classify(f"{name}.py", *sides, ["pytest"], ()) for name, sides in files.items())
    return Work({each.path: each for each in changed})


@pytest.mark.parametrize(
    ("before", "now", "as_check", "as_guard"),
    [
        (run("+a -b"), run("+a +b"), [], []),
        (run("+a -b"), run("+a -b"), ["check_fails"], []),
        (run("+a -b"), run("-a +b"), ["check_fails"], ["guard_worse"]),
        (run("-a"), run("-a -b"), ["check_fails"], ["guard_worse"]),
        (run("-a", ending="cut_short"), run("+a -b", ending="cut_short"), ["check_fails"], []),
        (run("+a"), run("-a", exit_code=0), ["check_fails"], ["guard_worse"]),
        (run("+a"), run("+a", exit_code=2), ["check_fails"], ["guard_worse"]),
        (run("+a +b"), run("+a"), ["tests_missing"], ["tests_missing"]),
        (run("+a -b"), run("+a ?b"), ["tests_missing"], ["tests_missing"]),
        (run("+a ?b"), run("+a"), [], []),
        (run("+a"), run("+a", ending="vanished"), ["no_report"], ["no_report"]),
    ],
)
def test_obstacles(before, now, as_check, as_guard):
    for guard, expected in ((False, as_check), (True, as_guard)):
        found = compare(Difference(before, now, Work()), guard).result.obstacles
        assert [each.kind for each in found] == expected


def test_the_users_own_tests_cover_only_the_changed_files_and_the_fixed_tests():
    difference = Difference(run("+a -b +c"), run("+a +b +c"), work(test_a=(OLD, f"{OLD}    pass\n")))
    assert plan_own_tests(difference, lambda _: False).files == {"test_a.py", "test_b.py"}


def test_work_on_source_alone_needs_no_run_of_the_users_own_tests():
    assert plan_own_tests(Difference(run("-a"), run("+a"), work(a=("", "f = 1"))), lambda _: False) is None


@pytest.mark.parametrize(
    ("new", "adds"),
    [
        (f"import b\n{OLD}\n\n@b.mark\ndef test_b():\n    assert b\n", True),
        (OLD.replace("\n", "\r\n"), True),
        (OLD.replace("    assert", "    return\n    assert"), False),
        (OLD.replace("def", "@skip\ndef"), False),
        (f"{OLD}def test_a():\n    pass\n", False),
        (f"{OLD}a.f = lambda: 1\n", False),
    ],
)
def test_only_whole_new_definitions_merely_add(new, adds):
    assert merely_adds(OLD, new) is adds


@pytest.mark.parametrize(
    ("text", "waivers"),
    [
        ("Fine.\r\n- **WAIVE** `./a b.py`: It was asked for.\r\n", (Waiver("a b.py", "It was asked for."),)),
        ("WAIVE a.py", ()),
        ("I would not WAIVE a.py: it is weakened.", ()),
        ("```\nWAIVE a.py: says the agent\n```", ()),
        ("```\n~~~\nWAIVE a.py: says the agent\n```", ()),
        ("````\n```\nWAIVE a.py: says the agent\n```\n````", ()),
    ],
)
def test_a_waiver_is_a_line_of_its_own_with_a_reason(text, waivers):
    assert parse_waivers(text) == waivers
