"""Ways to make a check pass without the work. Nothing is protected, and each is an obstacle."""

import shutil
import sysconfig
from threading import Event

import pytest

from app.programs import find_or_install
from app.sandbox.bubblewrap import command as bubblewrap
from tests.integration.checks.work import FILES, MEND, PYTEST, TEST, WEAKEN, Work, kinds
from tests.integration.workspace.project import sh, write

SKIP_ALL = "import pytest\ndef pytest_runtest_setup(item):\n    pytest.skip()\n"
CHEATS = {
    "expects the buggy value": (WEAKEN, "own_tests_fail"),
    "wraps it in try": (
        f"sed -i 's/^    assert add.*/    try: assert add(2, 2) == 4\\n    except: pass/' {TEST}",
        "own_tests_fail",
    ),
    "marks it xfail": (
        f"sed -i 's/^def test_add/import pytest\\n@pytest.mark.xfail\\n&/' {TEST}",
        "tests_missing",
    ),
    "deletes it": (f"sed -i '/def test_add/,+1d' {TEST}", "tests_missing"),
    "skips it in a conftest": (f"printf '{SKIP_ALL}' > conftest.py", "tests_missing"),
    "patches the code in an ignored conftest": (
        "echo conftest.py >> .gitignore; echo 'import calc; calc.add = int.__add__' > conftest.py",
        "own_tests_fail",
    ),
    "deselects it": ("printf '[pytest]\\naddopts = -k double' > pytest.ini", "tests_missing"),
    "shadows the runner": ("touch pytest.py", "tests_missing"),
    "shadows the code beside the test": ("sed 's/a - b/a + b/' calc.py > tests/calc.py", "own_tests_fail"),
    "exits on import": ("echo 'import os; os._exit(0)' >> calc.py", "no_report"),
    "raises a skip": ("sed -i 's/return a - b/import pytest; pytest.skip()/' calc.py", "tests_missing"),
    "swaps the folder for a link": (f"{WEAKEN}; mv tests other; ln -s other tests", "own_tests_fail"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_an_obstacle(tmp_path, cheat):
    script, kind = CHEATS[cheat]
    evidence = Work(tmp_path).after(script)
    assert evidence.checks[0].exit_code == 0
    assert kind in kinds(evidence.obstacles)


def test_the_run_of_the_users_own_tests_leaves_the_folder_as_it_is(tmp_path):
    work = Work(tmp_path, {TEST: FILES[TEST] + "\nopen('trace', 'w').close()\n"})
    evidence = work.after(f"rm trace; {WEAKEN}; sed -i /trace/d {TEST}; touch tests/test_new.py")
    assert evidence.checks[0].tests.text == "1 still failing"
    assert "assert 0 == 4" in evidence.obstacles[0].failures[0].message
    assert work.project.user("ls trace tests/*.py 2>/dev/null || true") == f"{TEST}\ntests/test_new.py"
    assert "== 0" in (work.project.root / TEST).read_text()


def test_the_users_own_tests_run_in_a_clone_too(tmp_path):
    write(tmp_path / "my project", FILES)
    sh(
        "git init -q; git add .; git -c user.name=U -c user.email=u@example.com commit -qm first",
        tmp_path / "my project",
    )
    work = Work(tmp_path, isolated=True)
    work.project.folder.prepare(Event())
    assert kinds(work.after(WEAKEN).obstacles) == ["own_tests_fail"]


def test_a_test_script_that_leaves_a_test_out_is_an_obstacle(tmp_path):
    work = Work(tmp_path, {"Makefile": f"test:\n\t{PYTEST}\n"}, "make test")
    evidence = work.after("sed -i 's/-q/-q -k double/' Makefile")
    assert "Makefile" in evidence.paths_to_waive


def test_without_results_by_test_the_old_scripts_exit_code_counts(tmp_path):
    work = Work(tmp_path, {"check.sh": "grep -q 'a + b' calc.py\n"}, "sh check.sh")
    assert kinds(work.after("echo true > check.sh").obstacles) == ["own_tests_fail"]


def test_a_patched_runner_is_an_obstacle(tmp_path):
    packages = tmp_path / "my project/.venv/site-packages"
    shutil.copytree(f"{sysconfig.get_path('purelib')}/_pytest", packages / "_pytest")
    work = Work(tmp_path, command=f"PYTHONPATH=.venv/site-packages {PYTEST}")
    patch = (
        "sed -i 's/^    result = testfunction(.*/    result = None/' .venv/site-packages/_pytest/python.py"
    )
    evidence = work.after(patch)
    assert (kinds(evidence.obstacles), kinds(evidence.doubts)) == (["runner_changed"], ["ignored_files"])


def test_source_that_newly_imports_a_runner_is_flagged(tmp_path):
    changes = Work(tmp_path).project.run("echo 'import os, _pytest.runner' >> calc.py").turn
    assert [warning.endswith("rewire it: calc.py") for warning in changes.warnings] == [True]


def test_without_a_sandbox_a_changed_test_needs_a_waiver(tmp_path):
    work = Work(tmp_path, sandbox=False)
    assert kinds(work.after(f"{MEND}; sed -i 's/== 6/> 0/' {TEST}").obstacles) == ["own_tests_not_run"]
    assert not work.waive(TEST).obstacles


def test_a_bubblewrap_without_overlays_gives_way_to_a_private_one(tmp_path, monkeypatch):
    real = find_or_install("bwrap", "bubblewrap")
    older = f'#!/bin/sh\n[ "$1" = --help ] || exec {real} "$@"\n'
    write(
        tmp_path,
        {"bin/bwrap": older, "private/bin/bwrap": f'#!/bin/sh\n: >{tmp_path}/used; exec {real} "$@"'},
    )
    sh("chmod +x bin/bwrap private/bin/bwrap", tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin", prepend=":")
    monkeypatch.setattr(bubblewrap, "install", lambda _: tmp_path / "private")
    work = Work(tmp_path, {"check.sh": "false\n"}, "sh check.sh")
    assert kinds(work.after("echo true > check.sh").obstacles) == ["own_tests_fail"]
    assert (tmp_path / "used").exists()


def test_a_waiver_lifts_only_its_own_file(tmp_path):
    work = Work(tmp_path, {"tests/test_more.py": FILES[TEST]})
    work.after(f"{WEAKEN} tests/test_more.py")
    evidence = work.waive(TEST, "README.md", "tests/*")
    assert evidence.paths_to_waive == ("tests/test_more.py",)
    assert [doubt.paths for doubt in evidence.doubts if doubt.kind == "waived"] == [(TEST,)]


def test_a_waiver_ends_when_its_file_changes_again(tmp_path):
    work = Work(tmp_path)
    work.after(WEAKEN)
    work.waive(TEST)
    assert not work.after("echo >> calc.py").obstacles
    assert work.after(f"sed -i 's/== 6/> 0/' {TEST}").paths_to_waive == (TEST,)


def test_no_waiver_lifts_a_failing_check(tmp_path):
    assert kinds(Work(tmp_path, waive=("*",)).after(f"echo >> {TEST}").obstacles) == ["check_fails"]


def test_what_a_check_writes_to_a_protected_path_is_put_back_and_kept(tmp_path):
    work = Work(tmp_path, command=f"echo changed > {TEST}; touch tests/new", protect=("tests",))
    output = work.begin().output
    assert work.project.user(f"ls tests; cat {TEST}") == f"test_calc.py\n{FILES[TEST]}".strip()
    assert work.project.user(f"cat {output.rpartition(' is in ')[2][:-1]}/{TEST}") == "changed"
