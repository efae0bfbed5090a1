import pytest

from app.core.failures import Conflict
from tests.integration.workspace.project import FILES, write

LISTING = "find . -printf '%p %m %l\n' | sort; find . -type f | sort | xargs cksum"


def test_rollback_restores_everything_and_can_be_undone(plain):
    plain.user("echo hush > .env; chmod 600 .env; ln -s calc.py link")
    before = plain.user(LISTING)
    plain.run("rm -r .env link tests; echo 1 > tests; mkdir -p a/b; touch a/b/c")
    plain.run("rm calc.py; mkdir calc.py; touch calc.py/inner", turn=2)
    after = plain.user(LISTING)
    undone = plain.folder.rollback(1, as_turn=3)
    assert (plain.user(LISTING), undone.lost, undone.unwritten, undone.changes.file_count) == (
        before,
        (),
        (),
        7,
    )
    assert "hush" not in plain.shown(2)
    assert plain.folder.rollback(1, as_turn=3) == undone
    plain.folder.rollback(3, as_turn=4)
    assert plain.user(LISTING) == after


def test_earlier_turns_and_the_users_work_stay(plain):
    plain.run("touch first")
    plain.run("touch second", turn=2)
    plain.user("touch mine")
    assert plain.folder.rollback(2, as_turn=3).changes.files == ("second",)
    plain.user("test -e first; test -e mine")


@pytest.mark.parametrize(
    "meddling",
    ["sed -i s/^1/mine/ calc.py", "mkdir ../elsewhere; ln -s ../elsewhere tests", "echo mine > tests"],
)
def test_a_file_changed_since_is_a_conflict_and_nothing_is_written(plain, meddling):
    plain.run("echo 1 >> calc.py; rm -r tests; touch added")
    plain.user(meddling)
    before = plain.user(LISTING)
    with pytest.raises(Conflict, match=r"calc\.py"):
        plain.folder.rollback(1, as_turn=2)
    assert plain.user(LISTING) == before


def test_a_users_edit_between_two_runs_stays(plain):
    plain.run("echo 1 >> calc.py")
    plain.user("echo mine >> calc.py")
    plain.run("echo 2 >> calc.py", turn=2)
    assert plain.folder.rollback(1, as_turn=3).merged == ("calc.py",)
    assert (plain.root / "calc.py").read_text() == FILES["calc.py"] + "mine\n"


def test_an_edit_that_the_user_has_taken_out_again_is_no_conflict(plain):
    plain.run("echo one >> calc.py")
    plain.user("sed -i s/one/mine/ calc.py")
    plain.run("sed -i 1itop calc.py", turn=2)
    plain.user("sed -i s/mine/one/ calc.py")
    plain.folder.rollback(1, as_turn=3)
    assert (plain.root / "calc.py").read_text() == FILES["calc.py"]


@pytest.fixture
def clashing(plain):
    plain.run("sed -i s/-/+/ calc.py; touch added")
    plain.user("sed -i 's/+/*/' calc.py")
    return plain


def test_the_files_in_conflict_can_be_left_as_they_are(clashing):
    undone = clashing.folder.rollback(1, 2, "keep")
    assert (undone.changes.files, undone.left) == (("added",), ("calc.py",))
    assert "a * b" in clashing.user("cat calc.py")


def test_the_files_in_conflict_can_be_overwritten(clashing):
    assert clashing.folder.rollback(1, 2, "overwrite").overwritten == ("calc.py",)
    assert (clashing.root / "calc.py").read_text() == FILES["calc.py"]


def test_an_undo_brings_an_overwritten_edit_back(clashing):
    clashing.folder.rollback(1, 2, "overwrite")
    clashing.folder.rollback(2, 3)
    assert "a * b" in clashing.user("cat calc.py")


def test_a_folder_that_the_user_made_outlasts_its_last_file(plain):
    plain.user("mkdir -m 750 empty gone")
    before = plain.user(LISTING)
    plain.run("touch empty/file; rmdir gone; chmod 700 tests; mkdir -p new/__pycache__")
    plain.folder.rollback(1, 2)
    assert plain.user(LISTING) == before


def test_what_a_check_deleted_is_restored(plain):
    plain.user("mkdir notes; echo mine > notes/todo")
    before = plain.user(LISTING)
    plain.run("true")
    plain.check("rm -r notes; echo log > report")
    assert plain.folder.changes(1, 1).files == ("notes/todo",)
    plain.folder.rollback(1, 2)
    assert plain.user(LISTING) == before


def test_a_checks_reformatting_is_no_conflict_and_tampering_is_cleared(plain):
    guarded = plain.using(protect=("calc.py",))
    guarded.run("echo 1 >> calc.py")
    guarded.check("echo formatted >> calc.py")
    guarded.folder.rollback(1, as_turn=2)
    assert (plain.root / "calc.py").read_text() == FILES["calc.py"]
    assert guarded.folder.tampered() == ()


def test_a_deleted_ignored_folder_is_named_without_its_content(plain):
    plain.user("mkdir build; for n in 1 2; do yes hush$n | head -c 3000000 > build/$n; done")
    changes = plain.run("rm -rf build").run
    assert changes.files == ("build/1", "build/2")
    assert plain.folder.diff(1) == b"# Changed but left out: build/ (ignored: its content is withheld)\n"


def test_a_deleted_ignored_folder_comes_back(plain):
    plain.user("mkdir build; for n in 1 2; do head -c 3000000 /dev/urandom > build/$n; done")
    before = plain.user(LISTING)
    plain.run("rm -rf build")
    assert plain.folder.rollback(1, 2).lost == ()
    assert plain.user(LISTING) == before


def test_an_ignored_folder_that_has_moved_on_gets_back_only_its_deleted_files(plain):
    plain.user("mkdir build; cd build; for n in $(seq 30); do echo hush > $n; done")
    plain.run("rm build/*; echo 1 | tee build/log > build/made")
    plain.user("echo 2 > build/log")
    assert plain.folder.rollback(1, as_turn=2).left == ("build/",)
    assert plain.user("cat build/*").split() == ["hush"] * 30 + ["2", "1"]


def test_a_file_above_the_room_is_kept_when_a_rollback_removes_it(plain):
    small = plain.with_settings(snapshot_room=2**20)
    small.run("head -c 3000000 /dev/urandom > video")
    after = small.user(LISTING)
    assert small.folder.rollback(1, 2).changes.files == ("video",)
    small.user("test ! -e video")
    assert small.folder.rollback(2, 3).lost == ()
    assert small.user(LISTING) == after


@pytest.fixture
def unconfined(project):
    return project.using(sandbox=False).with_settings(snapshot_room=2**20)


def test_what_cannot_be_restored_is_named(unconfined):
    write(unconfined.root, {"node_modules/a/index.js": ""})
    unconfined.user("truncate -s 20M video")
    unconfined.run("rm video; echo patched > node_modules/a/index.js; touch added")
    undone = unconfined.folder.rollback(1, as_turn=2)
    assert (undone.changes.files, undone.lost) == (("added",), ("node_modules/", "video"))


def test_what_may_be_the_only_copy_of_a_lost_file_stays(unconfined):
    unconfined.user("mkdir build; truncate -s 2M build/data; truncate -s 20M video")
    unconfined.run("gzip build/data; mv video film")
    assert unconfined.folder.rollback(1, as_turn=2).lost == ("build/", "film", "video")
    unconfined.user("test -e build/data.gz; test -e film")


def test_a_folder_that_cannot_be_restored_holds_up_no_tracked_file(unconfined):
    unconfined.user("mkdir build; cd build; echo 1 > tracked; truncate -s 2M big; git add -f tracked")
    unconfined.run("cd build; echo 2 > tracked; rm big")
    assert unconfined.folder.rollback(1, as_turn=2).lost == ("build/",)
    assert unconfined.user("cat build/tracked") == "1"
