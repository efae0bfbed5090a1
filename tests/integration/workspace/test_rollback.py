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
    assert "hush" not in undone.changes.patch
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
    "meddling", ["echo mine >> calc.py", "mkdir ../elsewhere; ln -s ../elsewhere tests", "echo mine > tests"]
)
def test_a_file_changed_since_is_a_conflict_and_nothing_is_written(plain, meddling):
    plain.run("echo 1 >> calc.py; rm -r tests; touch added")
    plain.user(meddling)
    before = plain.user(LISTING)
    with pytest.raises(Conflict, match=r"calc\.py"):
        plain.folder.rollback(1, as_turn=2)
    assert plain.user(LISTING) == before


def test_a_users_edit_between_two_runs_is_not_lost(plain):
    plain.run("echo 1 >> calc.py")
    plain.user("echo mine >> calc.py")
    plain.run("echo 2 >> calc.py", turn=2)
    with pytest.raises(Conflict):
        plain.folder.rollback(1, as_turn=3)


def test_a_checks_reformatting_is_no_conflict_and_tampering_is_cleared(plain):
    guarded = plain.using(protect=("calc.py",))
    guarded.run("echo 1 >> calc.py")
    guarded.check("echo formatted >> calc.py")
    guarded.folder.rollback(1, as_turn=2)
    assert (plain.root / "calc.py").read_text() == FILES["calc.py"]
    assert guarded.folder.tampered() == ()


def test_small_files_in_an_ignored_folder_come_back_unless_they_moved_on(plain):
    plain.user("mkdir build; cd build; for n in $(seq 30); do echo hush > $n; done")
    changes = plain.run("rm build/*; echo 1 > build/log").run
    assert (changes.file_count, changes.patch) == (0, "")
    plain.user("echo 2 > build/log")
    assert plain.folder.rollback(1, as_turn=2).lost == ("build/",)
    assert plain.user("cat build/*").split() == ["hush"] * 30 + ["2"]


def test_only_so_much_of_an_ignored_folder_is_kept(plain):
    plain.user("mkdir build; cd build; truncate -s 1M $(seq 9)")
    plain.run("rm -r build")
    assert plain.folder.rollback(1, as_turn=2).lost == ("build/",)
    assert len(plain.user("ls build").split()) == 8


def test_what_cannot_be_restored_is_named(plain):
    write(plain.root, {"node_modules/a/index.js": ""})
    plain.user("truncate -s 20M video")
    plain.run("rm video; echo patched > node_modules/a/index.js; touch added")
    undone = plain.folder.rollback(1, as_turn=2)
    assert (undone.changes.files, undone.lost) == (("added",), ("node_modules/", "video"))


def test_what_may_be_the_only_copy_of_a_lost_file_stays(plain):
    plain.user("mkdir build; truncate -s 2M build/data; truncate -s 20M video")
    plain.run("gzip build/data; mv video film")
    assert plain.folder.rollback(1, as_turn=2).lost == ("build/", "film", "video")
    plain.user("test -e build/data.gz; test -e film")


def test_a_folder_that_cannot_be_restored_holds_up_no_tracked_or_protected_file(project):
    project.user("mkdir build; cd build; echo 1 | tee tracked gold > swapped; git add -f tracked")
    guarded = project.using(protect=("build/gold",))
    guarded.run(
        "cd build; echo 2 | tee tracked > gold; rm swapped; mkdir swapped; truncate -s 2M swapped/big"
    )
    assert guarded.folder.rollback(1, as_turn=2).lost == ("build/",)
    assert guarded.user("cat build/tracked build/gold").split() == ["1", "1"]


def test_deleted_files_give_their_room_back(plain):
    plain.run("mkdir build; cd build; truncate -s 1M $(seq 8)")
    plain.run("rm build/*", turn=2)
    plain.run("echo 1 > build/new", turn=3)
    plain.run("echo 2 > build/new", turn=4)
    assert plain.folder.rollback(4, as_turn=5).lost == ()
    assert plain.user("cat build/new") == "1"
