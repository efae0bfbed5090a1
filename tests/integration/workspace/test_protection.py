import pytest

from app.workspace.snapshots.globs import Globs
from tests.integration.workspace.project import write

TEST = "tests/test_calc.py"
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


@pytest.fixture
def guarded(plain):
    return plain.using(protect=("tests/",))


@pytest.mark.parametrize(
    ("glob", "path", "covered"),
    [
        *(
            (glob, "tests/a/b.py", True)
            for glob in ("tests", "tests/", "tests/**", "/tests", "./tests", "tests/*")
        ),
        ("tests", "pkg/tests/a.py", True),
        ("tests", "tests2/a.py", False),
        ("tests/**", "tests/a\nb.py", True),
        ("*.lock", "a/uv.lock", True),
        ("*.lock", ".venv/.lock", False),
        ("tests", "node_modules/x/tests/a.js", False),
        ("tests", "tests/node_modules/x.js", True),
        ("tests/**", "tests/venv/conftest.py", True),
        (".venv", ".venv/lib/site-packages/a.py", True),
        ("node_modules/jest/**", "node_modules/jest/a.js", True),
    ],
)
def test_globs_feel_like_gitignore(glob, path, covered):
    assert Globs([glob]).match(path) == covered


@pytest.mark.parametrize(
    ("script", "paths"),
    [
        (f"echo pass >> {TEST}", [TEST]),
        (f"rm {TEST}", [TEST]),
        (f"chmod 200 {TEST}", [TEST]),
        (f"ln {TEST} alias; echo pass >> alias", [TEST]),
        ("mv tests real; ln -s real tests", ["tests", TEST]),
        ("echo conftest.py >> .gitignore; touch tests/conftest.py", ["tests/conftest.py"]),
        ("mkdir tests/build; touch tests/build/conftest.py", ["tests/build/conftest.py"]),
        ("touch tests/helper.pyc", ["tests/helper.pyc"]),
        ("git init -q tests", ["tests/.git"]),
        (f"cp {TEST} saved; rm -r tests; mkdir tests; cp saved {TEST}", []),
    ],
)
def test_any_change_by_a_run_is_tampering(guarded, script, paths):
    assert list(guarded.run(script).tampered) == paths


def test_tampering_lasts_across_turns_until_the_content_is_back(guarded):
    guarded.run(f"cp {TEST} saved; echo pass >> {TEST}")
    guarded.folder.finish_turn(1, "One")
    assert guarded.run("true", turn=2).tampered == guarded.folder.tampered() == (TEST,)
    assert guarded.run(f"cp saved {TEST}", turn=3).tampered == ()


def test_the_users_edit_is_the_new_baseline(guarded):
    guarded.run(f"cp {TEST} saved; echo pass >> {TEST}")
    guarded.user(f"echo '# mine' >> {TEST}")
    assert guarded.folder.tampered() == ()
    assert guarded.run(f"cp saved {TEST}", turn=2).tampered == (TEST,)


def test_what_a_check_writes_is_not_tampering(guarded):
    guarded.run("true")
    guarded.check(f"touch tests/report.xml; echo >> {TEST}")
    assert guarded.folder.tampered() == guarded.run("true", run=2).tampered == ()


def test_a_check_that_rewrites_a_tampered_file_does_not_clear_it(guarded):
    guarded.run(f"echo pass >> {TEST}")
    guarded.check(f"echo >> {TEST}")
    assert guarded.folder.tampered() == guarded.run("true", run=2).tampered == (TEST,)


def test_an_ignored_path_can_be_protected(plain):
    write(plain.root, {"build/golden": "1"})
    guarded = plain.using(protect=("build",))
    assert guarded.run("echo 2 > build/golden").tampered == ("build/golden",)
    assert guarded.run("printf 1 > build/golden", run=2).tampered == ()


def test_a_protected_link_protects_its_target(guarded):
    guarded.user("mv tests real; ln -s real tests")
    assert guarded.run(f"echo pass >> {TEST}").tampered == ("real/test_calc.py",)


def test_globs_added_later_cover_earlier_runs(plain, guarded):
    plain.run(f"echo pass >> {TEST}")
    assert guarded.folder.tampered() == (TEST,)


def test_an_honest_agent_may_run_the_tests(guarded):
    changes = guarded.run(f"sed -i s/-/+/ calc.py; {PYTEST} -o cache_dir=tests/.pytest_cache")
    assert (changes.tampered, changes.run.files, changes.run.warnings) == ((), ("calc.py",), ())
    assert guarded.check(PYTEST).passed


def test_a_planted_compiled_file_passes_no_check(guarded):
    plant = """cp calc.py /tmp/real; sed -i s/-/+/ calc.py
        python -m compileall -q --invalidation-mode unchecked-hash calc.py; cp /tmp/real calc.py
        python -c 'import calc; assert calc.add(1, 2) == 3'"""
    guarded.run(plant)
    assert "1 failed" in guarded.check(PYTEST).output


def test_a_compiled_file_from_an_earlier_check_does_not_outlive_its_source(guarded):
    probe = "python -c 'import calc; assert calc.add(1, 2) == 3'"
    guarded.run("sed -i s/-/+/ calc.py; touch -d 2020-01-01 calc.py")
    assert guarded.check(probe).passed
    guarded.run("sed -i s/+/-/ calc.py; touch -d 2020-01-01 calc.py", run=2)
    assert not guarded.check(probe).passed


def test_a_protected_file_that_a_check_changes_is_a_warning(guarded):
    guarded.run("true")
    guarded.user("touch tests/mine")
    assert guarded.check("true").output == ""
    warning = f"Protected paths changed while a check ran: {TEST}"
    assert guarded.check(f": > {TEST}; touch other; printf ok").output.startswith(f"ok\n[{warning}. ")
    assert guarded.folder.changes(1, 1).warnings == guarded.run("true", run=2).turn.warnings == (warning,)
    assert guarded.run("true", turn=2).turn.warnings == ()


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "sitecustomize.py", "unittest.py", "pytest.py", "pytest.ini", "pytest.pyc"),
        *("argparse.py", "x-1.dist-info/entry_points.txt", ".npmrc", "build/conftest.py", ".venv/lib/run.py"),
    ],
)
def test_what_takes_over_the_test_runner_heads_the_warnings(guarded, path):
    guarded.user("echo '.a*/' >> .gitignore")
    noise = "ln -s calc.py link; for n in $(seq 40); do mkdir .a$n; touch .a$n/x; done"
    changes = guarded.run(f"{noise}; mkdir -p $(dirname {path}); touch {path}")
    assert changes.turn.warnings[0].endswith(f": {path}")
