"""Freeing an idle clone's packages, and installing them again."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from app import failpoints
from app.core.failures import Conflict, Fault
from tests.integration.workspace.project import sh

# It works only in a fresh clone, and writes over more than packages.
SETUP = "mkdir node_modules build && cp wanted node_modules && echo PORT=1 > .env && echo '#' >> calc.py"


@pytest.fixture
def clone(project):
    project.user("echo left-pad > wanted; git add .; git commit -qm wanted")
    return project.using(isolated=True, setup=(SETUP,))


def work(project, script, turn=1):
    changes = project.run(script, turn=turn)
    project.folder.finish_turn(turn, "Work")
    return changes


def free(project):
    return project.folder.free_packages(lambda: True)


def inside(project, script):
    return sh(script, project.folder.path).split()


def test_only_packages_and_caches_are_freed(clone):
    clone.user(
        "mkdir -p vendor/node_modules; touch vendor/node_modules/a; git add -f vendor; git commit -qm a"
    )
    work(clone, "mkdir -p web/.venv ~/.npm; seq 20000 | tee web/.venv/a > ~/.npm/b; touch build/report")
    assert free(clone) > 2 * 100_000
    assert inside(clone, "find . -name .git -prune -o -type f -print | LC_ALL=C sort") == [
        *("./.env", "./.gitignore", "./build/report", "./calc.py", "./tests/test_calc.py"),
        *("./vendor/node_modules/a", "./wanted"),
    ]
    assert free(clone) == 0


def test_the_users_own_folder_is_never_freed(project):
    project.user("mkdir node_modules; echo 1 > node_modules/a")
    work(project, "true")
    assert free(project) == 0
    project.user("test -e node_modules/a")


def test_no_link_is_followed(clone):
    clone.user("mkdir -p ../mine/node_modules; touch ../mine/node_modules/a")
    work(clone, f"ln -s {clone.root}/../mine link; ln -s {clone.root}/../mine .venv")
    free(clone)
    clone.user("test -e ../mine/node_modules/a")
    assert inside(clone, "ls .venv") == ["node_modules"]


def test_the_next_turn_has_the_packages_of_the_last_commit(clone):
    work(clone, "echo is-odd >> wanted")
    free(clone)
    shown = []
    clone.folder.prepare(Event(), shown.append)
    clone.folder.prepare(Event(), shown.append)
    assert shown == [SETUP]
    assert inside(clone, "cat node_modules/wanted") == ["left-pad", "is-odd"]


def test_installing_again_touches_no_work_and_is_blamed_on_nobody(clone):
    project = clone.using(protect=("node_modules", "calc.py"))
    work(project, "echo PORT=2 > .env; touch work")
    commit, patch = clone.user("git rev-parse autopilot/s1"), project.folder.diff(None)
    free(project)
    changes = work(project, "true", turn=2)
    assert (changes.turn.file_count, changes.turn.warnings, changes.tampered) == (0, (), ())
    assert (clone.user("git rev-parse autopilot/s1"), project.folder.diff(None)) == (commit, patch)
    assert inside(project, "cat .env; grep -c '#' calc.py") == ["PORT=2", "1"]


def test_a_session_that_broke_its_setup_gets_the_packages_that_it_started_with(clone):
    work(clone, "rm wanted")
    free(clone)
    clone.folder.prepare(Event())
    assert inside(clone, "cat node_modules/wanted; test ! -e wanted") == ["left-pad"]


def test_copied_packages_are_copied_again(project):
    project.user("mkdir node_modules; echo 1 > node_modules/a")
    clone = project.using(isolated=True, copy=("node_modules",))
    work(clone, "true")
    assert free(clone)
    clone.folder.prepare(Event())
    assert inside(clone, "cat node_modules/a") == ["1"]


def test_a_setup_that_fails_leaves_the_work_in_place_and_is_tried_again(clone, home):
    (switch := home / "online").mkdir()
    (switch / "yes").touch()
    project = clone.using(setup=(f"test -e {switch}/yes && {SETUP}",), allow=(str(switch),))
    work(project, "touch build/report")
    free(project)
    (switch / "yes").unlink()
    with pytest.raises(Fault, match="setup command"):
        project.folder.prepare(Event())
    inside(project, "test -e build/report")
    (switch / "yes").touch()
    project.folder.prepare(Event())
    inside(project, "test -e node_modules/wanted")


def test_a_freed_clone_can_be_rolled_back(clone):
    work(clone, "touch work")
    free(clone)
    undone = clone.folder.rollback(1, as_turn=2)
    assert (undone.changes.files, undone.lost) == (("work",), ())


def test_a_session_that_has_become_busy_keeps_its_packages(clone):
    work(clone, "true")
    assert clone.folder.free_packages(lambda: False) == 0
    inside(clone, "test -e node_modules/wanted")


def test_a_turn_that_begins_at_the_last_moment_gets_its_packages(clone):
    work(clone, "true")
    turns = []

    def still_idle():
        turns.append(pool.submit(clone.run, "test -e node_modules/wanted", turn=2))
        with pytest.raises(TimeoutError):
            turns[0].result(0.3)
        return True

    with ThreadPoolExecutor() as pool:
        assert clone.folder.free_packages(still_idle)
    assert turns[0].result().turn.file_count == 0


def killed_at(point, action):
    if not (child := os.fork()):
        failpoints.observers.append(lambda name: name == point and os.kill(os.getpid(), signal.SIGKILL))
        try:
            action()
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


@pytest.mark.parametrize("point", ["packages_freed", "clone_set_aside", "packages_installed"])
def test_a_kill_costs_no_work_and_no_package(clone, point):
    work(clone, "touch build/report")
    killed_at(point, lambda: (free(clone), clone.folder.prepare(Event())))
    free(clone)
    assert work(clone, "test -e build/report; test -e node_modules/wanted", turn=2).turn.file_count == 0


def test_a_clone_that_a_kill_left_aside_is_not_deleted_lightly(clone):
    work(clone, "touch key.secret")
    free(clone)
    killed_at("packages_installed", lambda: clone.folder.prepare(Event()))
    with pytest.raises(Conflict, match=r"key\.secret"):
        clone.folder.remove(False)


def test_a_folder_that_is_too_large_to_keep_does_not_hinder_setup(clone):
    project = clone.with_settings(snapshot_room=10_000)
    work(project, "seq 20000 > build/data")
    free(project)
    work(project, "test -e node_modules/wanted; test -s build/data", turn=2)
