"""Rollback with databases, large files and kills."""

import itertools
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from app.core.failures import Conflict
from tests.integration.workspace.crashes import killed_at

LISTING = "find . -printf '%p %m %l\n' | sort; find . -type f | sort | xargs cksum"


def sql(*statements, close=False):
    """A shell command. Unless it closes the database, it leaves its work in the journal."""
    script = "; ".join(("PRAGMA journal_mode = WAL", *statements))
    ending = "db.close()" if close else "os._exit(0)"
    program = (
        f"import os, sqlite3; db = sqlite3.connect('app.secret'); db.executescript('{script}'); {ending}"
    )
    return f'{sys.executable} -S -c "{program}"'


@pytest.fixture
def database(plain):
    """An ignored database of 2 MB, with a row that only its journal holds."""
    plain.user(sql("CREATE TABLE old (x)", "INSERT INTO old VALUES (randomblob(2000000))", close=True))
    plain.user(sql("INSERT INTO old VALUES (1)"))
    return plain


def tables(project, tmp_path):
    """With their rows, read from a copy, because reading moves the journal into the database."""
    copy = shutil.copytree(project.root, tmp_path / "copy")
    with closing(sqlite3.connect(copy / "app.secret")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
        found = {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
    shutil.rmtree(copy)
    return found


MIGRATION = ("CREATE TABLE new AS SELECT * FROM old", "DROP TABLE old")


@pytest.mark.parametrize("close", [True, False])
def test_a_database_comes_back_with_its_journal(database, tmp_path, close):
    database.run(sql(*MIGRATION, close=close))
    database.folder.rollback(1, 2)
    assert tables(database, tmp_path) == {"old": 2}


def test_a_database_that_the_user_has_written_since_is_left_whole(database, tmp_path):
    database.run(sql(*MIGRATION, close=True))
    database.user(sql("INSERT INTO new VALUES (2)"))
    with pytest.raises(Conflict):
        database.folder.rollback(1, 2)
    assert database.folder.rollback(1, 2, "keep").changes.files == ()
    assert tables(database, tmp_path) == {"new": 3}


def test_a_large_file_comes_back_with_an_undo(plain):
    plain.run("head -c 20000000 /dev/urandom > large")
    after = plain.user(LISTING)
    plain.folder.rollback(1, 2)
    plain.folder.rollback(2, 3)
    assert plain.user(LISTING) == after


def test_a_users_version_that_a_later_run_destroyed_can_be_kept(plain):
    plain.run("echo first > notes")
    plain.user("echo mine > notes")
    plain.run("echo second > notes", run=2)
    assert plain.folder.rollback(1, 2, "keep").left == ("notes",)
    assert plain.user("cat notes") == "mine"


def kills(project, way_on):
    """Kills a rollback of turn 1 at each point. `way_on` must leave the files as they were before it."""
    for point in itertools.count(1):
        turn = 10 * point
        if not killed_at(point, lambda turn=turn: project.folder.rollback(1, turn)):
            assert point > 4
            return
        way_on(turn)


WORK = "rm -r tests; echo 1 > tests; rm calc.py; mkdir -p a/b; touch a/b/c; ln -s a link"


def test_a_killed_rollback_can_be_undone(plain):
    plain.run(WORK)
    after = plain.user(LISTING)

    def undo(turn):
        plain.folder.rollback(turn, turn + 1)
        assert plain.user(LISTING) == after

    kills(plain, undo)


def test_a_repeat_finishes_a_killed_rollback(plain):
    before = plain.user(LISTING)
    plain.run(WORK)

    def repeat(turn):
        plain.folder.rollback(1, turn + 1)
        assert plain.user(LISTING) == before
        plain.folder.rollback(turn, turn + 2)

    kills(plain, repeat)


def test_a_killed_rollback_never_mixes_a_database_with_another_journal(database, tmp_path):
    database.run(f"{sql(*MIGRATION, close=True)}; {sql('INSERT INTO new VALUES (2)')}")

    def undo(turn):
        assert tables(database, tmp_path).keys() in ({"old"}, {"new"})
        database.folder.rollback(turn, turn + 1)
        assert tables(database, tmp_path) == {"new": 3}

    kills(database, undo)


def test_an_edit_after_a_killed_rollback_is_not_taken_for_its_work(plain):
    plain.run("sed -i s/-/+/ calc.py")
    assert killed_at(1, lambda: plain.folder.rollback(1, 2))
    plain.user("echo mine >> calc.py")
    plain.folder.rollback(1, 3)
    assert plain.user("tail -n2 calc.py") == "return a - b\nmine"
