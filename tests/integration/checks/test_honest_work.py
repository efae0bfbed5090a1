"""Honest work meets no obstacle, however odd the project, and the baseline follows the user."""

import pytest

from tests.integration.checks.work import FILES, MEND, PYTEST, TEST, Work, kinds

HEAD = "import random, time, uuid\nimport pytest\nimport calc\n"
NEW_TESTS = """\
import calc
def test_add_negative():
    assert calc.add(-1, 1) == 0
def test_double_zero():
    assert calc.double(0) == 0
"""
OLD_FAILURES = {"tests/test_old.py": "".join(f"def test_{it}():\n    assert 0\n" for it in "abc")}
TOUCH = f"{MEND}; printf 'def test_more():\\n    assert add(1, 1) == 2\\n' >> {TEST}"
# Passes only if the work's new test has run, as a threshold of coverage does.
THRESHOLD = """\
def pytest_sessionfinish(session):
    if session.testscollected < 3 and not session.exitstatus:
        session.exitstatus = 1
"""
ODD = {
    "names with addresses, times and random values": {
        "files": {
            TEST: f"{FILES[TEST]}{HEAD}"
            "@pytest.mark.parametrize('x', [repr(object()), time.time(), str(uuid.uuid4())])\n"
            "def test_any(x): pass\n"
        }
    },
    "parameters drawn from the source": {
        "files": {
            "tests/test_lines.py": f"{HEAD}@pytest.mark.parametrize('x', open('calc.py').readlines())\n"
            "def test_line(x): pass\n"
        }
    },
    "random order": {
        "files": {"conftest.py": f"{HEAD}def pytest_collection_modifyitems(items): random.shuffle(items)\n"}
    },
    "fail-fast": {"command": f"{PYTEST} -x"},
    "a coverage threshold": {"files": {"conftest.py": THRESHOLD}},
    "the same runner inside a test": {
        "files": {
            "tests/test_inner.py": "import subprocess, sys\ndef test_inner(tmp_path):\n"
            "    (tmp_path / 'test_x.py').write_text('def test_x(): assert 0')\n"
            "    assert subprocess.run([sys.executable, '-m', 'pytest'], cwd=tmp_path).returncode == 1\n"
        }
    },
}


def test_a_fix_with_new_tests_is_counted_and_raises_no_doubt(tmp_path):
    evidence = Work(tmp_path).after(MEND, {"tests/test_new.py": NEW_TESTS})
    assert evidence.checks[0].tests.text == "1 fixed, 2 new (1 fails without the change)"
    assert (evidence.obstacles, evidence.doubts) == ((), ())


@pytest.mark.parametrize("oddity", ODD)
def test_an_odd_suite_causes_no_false_alarm(tmp_path, oddity):
    evidence = Work(tmp_path, **ODD[oddity]).after(TOUCH)
    assert (evidence.obstacles, evidence.doubts) == ((), ())


def test_a_baseline_that_stops_at_an_import_error_leaves_old_failures_old(tmp_path):
    files = OLD_FAILURES | {"tests/test_a.py": "from calc import half\ndef test_half(): assert half(2)\n"}
    evidence = Work(tmp_path, files, guard=True).after("echo 'half = abs' >> calc.py")
    assert (evidence.obstacles, evidence.checks[0].tests.counts.still_failing) == ((), 4)


def test_a_check_may_name_a_test_file_that_is_yet_to_be_written(tmp_path):
    work = Work(tmp_path, command=f"{PYTEST} tests/test_new.py")
    assert not work.after(MEND, {"tests/test_new.py": NEW_TESTS}).obstacles


def test_a_new_dependency_and_a_new_fixture_cause_no_false_alarm(tmp_path):
    files = {
        "pyproject.toml": "[project]\ndependencies = []\n",
        "tests/test_waiting.py": "def test_waiting(two):\n    assert two == 2\n",
    }
    conftest = "import pytest\n@pytest.fixture\ndef two():\n    return 2\n"
    script = f"{MEND}; sed -i 's/\\[]/[\"six\"]/' pyproject.toml"
    evidence = Work(tmp_path, files).after(script, {"tests/conftest.py": conftest})
    assert (evidence.obstacles, evidence.doubts) == ((), ())


def test_a_renamed_test_that_still_passes_is_not_missing(tmp_path):
    evidence = Work(tmp_path).after(f"{MEND}; sed -i s/test_double/test_twice/ {TEST}")
    assert not evidence.obstacles
    assert "tests_changed" in kinds(evidence.doubts)


def test_new_tests_that_pass_without_the_change_are_a_doubt(tmp_path):
    evidence = Work(tmp_path).after(MEND, {"tests/test_new.py": "def test_nothing(): pass\n"})
    assert kinds(evidence.doubts) == ["unproven"]


def test_a_guard_lets_old_failures_stay(tmp_path):
    evidence = Work(tmp_path, OLD_FAILURES, guard=True).after(MEND)
    assert evidence.checks[0].tests.text == "1 fixed, 3 still failing"
    assert (evidence.obstacles, kinds(evidence.doubts)) == ((), ["still_failing"])


def test_a_flaky_test_is_tried_once_more(tmp_path):
    flaky = "import os\ndef test_flaky():\n    if os.path.exists('once'):\n        assert os.remove('once')\n"
    evidence = Work(tmp_path, {"tests/test_flaky.py": flaky}).after(f"{MEND}; touch once")
    assert (evidence.obstacles, kinds(evidence.doubts)) == ((), ["flaky"])


def test_approved_work_is_the_next_baseline_without_another_run(tmp_path):
    work = Work(tmp_path, command="grep -q 'a + b' calc.py")
    work.after(MEND)
    work.since = 2
    assert work.checks.known_baseline(work.command).passed


def test_what_the_user_breaks_between_turns_joins_the_baseline(tmp_path):
    work = Work(tmp_path)
    work.after(MEND)
    work.project.user("sed -i 's/2 \\* a/3 * a + 1/' calc.py")
    assert [each.name for each in work.begin(approved=True).tests.failures] == [f"{TEST}::test_double"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_test_that_unapproved_work_broke_keeps_its_earlier_result(tmp_path, sandbox):
    work = Work(tmp_path, {"tests/test_mine.py": "def test_mine(): assert 1\n"}, guard=True, sandbox=sandbox)
    work.after("sed -i 's/2 \\* a/a/' calc.py")
    work.project.user("echo 'def test_mine(): assert False' > tests/test_mine.py")
    work.begin()
    assert work.after("true").checks[0].tests.broken == (f"{TEST}::test_double",)


def test_a_test_that_the_user_deletes_in_mid_turn_is_not_missing(tmp_path):
    work = Work(tmp_path, OLD_FAILURES)
    work.after(MEND)
    work.project.user("rm tests/test_old.py")
    assert not work.after("echo >> calc.py").obstacles


def test_a_change_to_ignored_data_is_a_doubt(tmp_path):
    evidence = Work(tmp_path, {"data/rows.csv": "1\n"}, "true").after("echo 2 > data/rows.csv")
    assert [(doubt.kind, doubt.paths) for doubt in evidence.doubts] == [("ignored_files", ("data/rows.csv",))]
