"""`take` under kills, and with the user's own things in its way."""

import itertools
import os
import shutil
import signal

import pytest

from app import failpoints
from app.core.failures import Fault
from app.workspace.git.take import CloneBranch
from tests.integration.workspace.project import sh

WORK = "echo 10 >> list; rm -r tests; ln -s list tests; rm calc.py; mkdir calc.py; seq 3 > calc.py/new"


@pytest.fixture
def worked(project):
    """A clone with a turn's work, and an edit of the user's to one of the same files."""
    project.user("seq 9 > list; git add .; git commit -qm list")
    isolated = project.using(isolated=True)
    work(isolated, 1, WORK)
    isolated.user("sed -i s/^2/two/ list")
    return isolated


def work(project, turn, script):
    project.run(script, turn=turn)
    project.folder.finish_turn(turn, "Work")


def take(root, **options):
    return CloneBranch(root, "autopilot/s1").take(**options)


def killed_at(point, root, **options):
    """Whether a `take` got as far as its failpoint of this number, and was killed there."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    passed = itertools.count(1)
    failpoints.observers.append(lambda _: next(passed) == point and os.kill(os.getpid(), signal.SIGKILL))
    try:
        take(root, **options)
        os._exit(0)
    finally:
        os._exit(1)


def contents(root):
    return sh(r"find . -name .git -prune -o -printf '%p %M %l\n' -type f -exec cat {} \;| sort", root)


@pytest.mark.parametrize("users_edit", ["true", "echo mine >> list"], ids=["clean", "conflict"])
def test_a_repeat_finishes_a_take_that_was_killed_at_any_point(worked, home, users_edit):
    worked.user(users_edit)
    whole = shutil.copytree(worked.root, home / "whole")
    expected = take(whole, mark_conflicts=True)
    assert bool(expected.conflicts) == (users_edit != "true")
    for point in itertools.count(1):
        root = shutil.copytree(worked.root, home / f"killed-{point}")
        if not killed_at(point, root, mark_conflicts=True):
            break
        assert "two" in (root / "list").read_text()
        assert take(root, mark_conflicts=True) == expected
        assert contents(root) == contents(whole)
    assert point > 2 * len(expected.paths)


def test_an_edit_after_the_kill_to_a_file_that_had_arrived_is_kept(worked):
    assert killed_at(7, worked.root)
    worked.user("test -f calc.py/new; test ! -e tests; echo mine > calc.py/new")
    take(worked.root)
    assert worked.user("cat calc.py/new; tail -n1 tests").split() == ["mine", "10"]


def test_files_that_were_put_back_after_the_kill_are_taken_again(worked):
    assert killed_at(9, worked.root)
    worked.user("git clean -fdq; git checkout -q .")
    take(worked.root)
    assert worked.user("cat calc.py/new; tail -n1 tests").split() == ["1", "2", "3", "10"]


def test_a_repeat_also_brings_what_a_later_turn_made_of_the_same_lines(worked):
    assert killed_at(9, worked.root)
    work(worked, 2, "sed -i s/^10/ten/ list; echo 2 > calc.py/new")
    assert take(worked.root).conflicts == []
    assert worked.user("sed -n '2p;$p' list; cat calc.py/new").split() == ["two", "ten", "2"]


def test_the_lock_of_a_killed_git_does_not_stop_the_repeat(worked):
    worked.user("touch .git/refs/autopilot/s1/taken.lock")
    assert take(worked.root).paths
    assert not take(worked.root).paths


def test_a_file_that_is_saved_during_a_take_is_not_overwritten(worked, monkeypatch):
    def save(point):
        if point == "take_drafted":
            worked.user("sed -i s/^4/four/ list")

    monkeypatch.setattr(failpoints, "observers", [save])
    with pytest.raises(Fault, match="list changed meanwhile"):
        take(worked.root)
    failpoints.observers.clear()
    take(worked.root)
    assert worked.user("sed -n '4p;$p' list").split() == ["four", "10"]


def test_nothing_is_taken_while_an_ignored_file_is_in_a_folder_that_must_go(worked):
    worked.user("echo hush > tests/a.secret")
    before = contents(worked.root)
    with pytest.raises(Fault, match=r"in the way: tests/a\.secret"):
        take(worked.root)
    assert contents(worked.root) == before


def test_nothing_is_written_through_a_link_of_the_users(project, home):
    work(project.using(isolated=True), 1, "mkdir docs; touch docs/new")
    project.user(f"mkdir {home}/elsewhere; ln -s {home}/elsewhere docs")
    with pytest.raises(Fault, match="in the way: docs"):
        take(project.root)
    assert not os.listdir(home / "elsewhere")


def test_a_taken_file_keeps_its_permissions(worked):
    worked.user("chmod 600 list")
    take(worked.root)
    assert worked.user("stat -c %a list") == "600"


def test_a_taken_file_has_the_users_line_endings(project):
    project.user("git config core.autocrlf true; rm calc.py; git checkout -q .")
    work(project.using(isolated=True), 1, "echo '# new' >> calc.py")
    take(project.root)
    assert (project.root / "calc.py").read_bytes().endswith(b"b\r\n# new\r\n")
