import os
from threading import Event

import pytest

from app.core.failures import Fault
from app.workspace.snapshots import touched
from app.workspace.snapshots.patches import MAX_DIFF
from tests.integration.workspace.project import sh, write

FIX = "sed -i s/-/+/ calc.py"


@pytest.fixture
def settled(monkeypatch):
    """Treat even files made a moment ago as old, so that only the search for changes can find an edit."""
    monkeypatch.setattr(touched, "_SLACK_NS", 10**7)


def test_a_run_is_charged_only_with_what_it_wrote(project):
    project.user("echo mine > before")
    first = project.run(f"{FIX}; echo new > added")
    project.check("echo log > by-check")
    project.user("echo mine > between")
    second = project.run("rm added; echo 2 > other", run=2)
    assert first.run.files == ("added", "calc.py")
    assert "+    return a + b" in project.shown()
    assert (second.run.files, second.turn.files) == (("added", "other"), ("calc.py", "other"))
    assert project.run("touch calc.py", turn=2).run.file_count == 0
    assert project.folder.changes(1, 2).files == ("calc.py", "other")
    assert project.folder.diff(2) == b""


def test_the_users_repository_is_never_touched(project):
    project.user("echo a >> calc.py; git stash -q; echo b > staged; git add staged")
    fingerprint = "find .git -type f | sort | xargs cksum"
    before = project.user(fingerprint)
    project.run(FIX)
    project.folder.finish_turn(1, "Fix")
    project.folder.rollback(1, 2)
    assert project.user(fingerprint) == before


def test_repeated_calls_keep_the_first_snapshot_and_renew_the_last(plain):
    plain.folder.begin_run(1, 1, Event())
    plain.agent("touch one")
    plain.folder.begin_run(1, 1, Event())
    assert plain.folder.end_run(1, 1).run.files == ("one",)
    plain.agent("touch two")
    assert plain.folder.end_run(1, 1).run.files == ("one", "two")
    plain.check("touch by-check")
    assert plain.folder.end_run(1, 1).run.files == ("one", "two")
    assert plain.run("touch three").run.files == ("one", "three", "two")


def test_finishing_a_turn_closes_a_run_that_was_cut_off(plain):
    plain.folder.begin_run(1, 1, Event())
    plain.agent("touch half")
    assert plain.folder.finish_turn(1, "Cut off") is None
    plain.user("touch later")
    assert plain.folder.changes(1, 1).files == ("half",)


def test_the_diff_applies_whatever_the_files_are_called_or_hold(plain, home):
    plain.user("mkdir was-folder; echo 1 > was-folder/a; echo 1 > was-file; cp -a . ../copy")
    changes = plain.run(
        r"""printf '\0\1\377' > binary; printf 'a\r\nb' > 'with "space\'; chmod +x calc.py; touch empty
        echo 1 > "$(printf 'line\nbreak')"; echo 1 > "$(printf 'bad\377')"; echo 1 > ./-é; ln -s /nowhere link
        rm -r was-folder was-file; echo 2 > was-folder; mkdir was-file; echo 'diff --git a b' > was-file/a"""
    )
    (home / "patch").write_bytes(plain.folder.diff(None))
    sh("git apply ../patch; diff -r --no-dereference . ../project; test -x calc.py", home / "copy")
    assert "line\\nbreak" in changes.run.files
    "".join((*changes.run.files, plain.shown())).encode()


def test_the_diff_of_a_subfolder_applies_in_its_repository(project):
    inner = project.using(workspace=str(project.root / "tests"))
    inner.run("echo 1 > new")
    (project.root / "patch").write_bytes(inner.folder.diff(1))
    inner.user("git apply -R ../patch; test ! -e new; cd ..; git apply patch; test -e tests/new")


def test_an_old_git_is_refused(plain, tmp_path, monkeypatch):
    plain.run("touch new")
    sh("echo '#!/bin/sh\necho git version 2.31.1' > git; chmod +x git", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Fault, match=r"2\.31\.1.*Install git 2\.32"):
        plain.folder.diff(1)


def test_huge_changes_are_bounded_and_hide_no_small_one(plain, home):
    plain.user("cp -a . ../copy")
    changes = plain.run(
        f"""{FIX}; truncate -s 100M giant; for n in 1 2; do yes $(printf %0999d $n) | head -9000 > big$n; done
        mkdir a; cd a; seq 500 | xargs touch"""
    ).run
    assert (changes.file_count, len(changes.files)) == (504, 200)
    assert "+    return a + b" in plain.shown()
    diff = plain.folder.diff(1)
    assert len(diff) <= MAX_DIFF
    assert b"left out: giant (cut" in diff
    assert b"left out: big2 (cut" in diff
    (home / "patch").write_bytes(diff)
    sh("git apply ../patch; cmp big1 ../project/big1", home / "copy")


@pytest.mark.parametrize("name", [".env", "api.secret", "excluded"])
def test_an_ignored_files_content_is_never_shown(project, name):
    project.user(f"mkdir .git/info; echo excluded > .git/info/exclude; echo hush > {name}")
    first = project.run(f"cp {name} copied; : > .gitignore; echo hush2 >> {name}").run
    second = project.run(f"echo hush3 >> {name}", turn=2).run
    assert second.files == (name,)
    assert "hush" not in f"{first}{second}{project.shown()}{project.folder.diff(None)}"


def test_a_file_that_the_user_starts_to_ignore_is_no_longer_shown(plain):
    plain.user("echo hush > tests/keys")
    plain.run("true")
    plain.user("echo keys >> .gitignore")
    plain.run("echo more >> tests/keys", turn=2)
    assert plain.folder.diff(2) == b"# Changed but left out: tests/keys (ignored: its content is withheld)\n"
    assert plain.shown() == ""


def test_a_hostile_ignore_rule_does_not_hang_the_worker(plain):
    plain.run(f"echo '{'*a' * 30}b' > .gitignore")
    assert plain.run(f"touch {'a' * 200}", run=2).run.file_count == 1


def test_a_tracked_file_is_shown_though_a_rule_matches_it(project):
    project.user("mkdir build; echo 1 > build/kept; git add -f build/kept")
    project.run("echo 2 > build/kept")
    assert "+2" in project.shown()


@pytest.mark.parametrize(
    "trick",
    [
        "echo '*' > .gitignore",
        "echo '* -diff filter=hide' > .gitattributes",
        "git init -q tests",
        "git config filter.x.clean 'touch ran'; git update-index --assume-unchanged tests/test_calc.py",
    ],
)
def test_nothing_that_an_agent_tells_git_hides_an_edit(project, trick):
    script = f"{trick}; echo one >> tests/test_calc.py; echo two > tests/new.py"
    project.using(sandbox=False).run(script)
    patch = project.shown()
    assert "+one" in patch
    assert "+two" in patch


@pytest.mark.parametrize("has_find", [True, False])
def test_an_edit_that_keeps_size_and_time_is_seen(plain, settled, monkeypatch, has_find):
    write(plain.root, {"a/b/c/file": "old"})
    plain.run("true")
    if not has_find:
        monkeypatch.setattr(touched.subprocess, "Popen", _without_find(touched.subprocess.Popen))
    script = "cd a/b/c; touch -r file /tmp/time; printf new 1<> file; touch -r /tmp/time file"
    assert plain.run(script, run=2).run.files == ("a/b/c/file",)


def _without_find(popen):
    return lambda argv, **options: popen(["false"] if argv[0] == "find" else argv, **options)


def test_swapped_folders_are_seen_to_their_depths(plain, settled):
    write(plain.root, {"top/a/x/y/file": "a", "top/b/x/y/file": "b"})
    plain.run("true")
    changes = plain.run("cd top; mv a t; mv b a; mv t b", run=2)
    assert changes.run.files == ("top/a/x/y/file", "top/b/x/y/file")


@pytest.mark.parametrize(
    ("script", "warning"),
    [
        ("rm -r tests", "Tests deleted: tests/test_calc.py"),
        (": > tests/test_calc.py", "Test cases deleted: tests/test_calc.py"),
        ("sed -i '3a@pytest.mark.skip' tests/test_calc.py", "New skip markers: tests/test_calc.py"),
        ("touch conftest.py", "Test configuration changed: conftest.py"),
        ("mkdir lib; touch lib/pytest.py", "Test configuration changed: lib/pytest.py"),
        ("touch sitecustomize.pyc", "Test configuration changed: sitecustomize.pyc"),
        ("touch playwright.setup.ts", "Test configuration changed: playwright.setup.ts"),
        ("echo 'addopts = \"-k no\"' >> pyproject.toml", "Test configuration changed: pyproject.toml"),
        ("echo pass >> .venv/lib/run.py", "Ignored folder .venv/ changed: .venv/lib/run.py"),
        ("git init -q inner", "Git repository created or removed: inner/.git"),
        ("mkfifo pipe", "Links, special files or closed folders made: pipe"),
        ("printf '#\\0' >> calc.py", "Text files turned binary, which hides them from the diff: calc.py"),
        ("sed -i s/old/new/ pyproject.toml; mkdir __pycache__; touch __pycache__/calc.pyc", None),
    ],
)
def test_suspicious_edits_get_a_warning(plain, settled, script, warning):
    write(plain.root, {".venv/lib/run.py": "", "pyproject.toml": "name = 'old'\n[tool.pytest.ini_options]\n"})
    assert plain.run(script).turn.warnings == ((warning,) if warning else ())


def test_a_lone_check_takes_no_snapshot_and_leaves_nothing(plain):
    folder = plain.folder
    folder.prepare(Event())
    assert folder.run_check("true", Event()).passed
    assert not list(plain.settings.home.rglob("snapshots*"))
    folder.remove(True)
    folder.remove(True)
    assert os.listdir(plain.settings.home / "sessions") == []
