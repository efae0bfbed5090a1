"""Whose an edit is: the session's only if one of its programs was alive."""

import time
from threading import Event

import pytest

from app.core.failures import Stopped
from app.workspace.launch import Launch
from tests.integration.workspace.crashes import killed_in_mid_run
from tests.integration.workspace.project import FILES, sh, until, write

USERS_WORK = "echo mine >> tests/test_calc.py; echo mine > tests/test_mine.py; seq 99999 > big"


def begun(project):
    project.folder.prepare(Event())
    project.folder.begin_run(1, 1, Event())
    return project


def wait(project):
    project.agent("echo first > half")


def worker_dies(project):
    killed_in_mid_run(project, "echo first > half")


def machine_dies(project):
    killed_in_mid_run(project, "echo first > half", whole_machine=True)
    lapsed = time.time() + project.settings.lease_s + 0.05
    until(lambda: time.time() > lapsed)


@pytest.mark.parametrize("interruption", [wait, worker_dies, machine_dies])
def test_what_the_user_writes_while_a_run_is_interrupted_is_theirs(plain, interruption):
    project = begun(plain.with_settings(lease_s=0.3))
    interruption(project)
    project.user(USERS_WORK)
    assert project.run("echo second > rest").run.files == ("half", "rest")
    assert b"mine" not in project.folder.diff(1)
    project.folder.rollback(1, 2)
    project.user("test ! -e half; test -s big; grep mine tests/test_calc.py; grep mine tests/test_mine.py")


def test_a_file_that_both_wrote_around_a_workers_death_is_split_between_them(plain):
    killed_in_mid_run(begun(plain), "sed -i s/-/+/ calc.py")
    plain.user("echo mine >> calc.py")
    plain.folder.rollback(1, 2)
    assert (plain.root / "calc.py").read_text() == FILES["calc.py"] + "mine\n"


def test_a_program_whose_end_nobody_saw_counts_as_alive_for_the_lease(plain):
    project = begun(plain.with_settings(lease_s=600))
    killed_in_mid_run(project, "true", whole_machine=True)
    project.user("touch unsure")
    assert project.folder.end_run(1, 1).run.files == ("unsure",)


def during_a_run(project, users_script, agents_script="echo work > work"):
    with begun(project).folder.spawn(
        Launch(["sh", "-c", f"read _; {agents_script}"], pipe_input=True)
    ) as tree:
        project.user(users_script)
        tree.stdin.close()
        assert tree.wait() == 0
    return project.folder.end_run(1, 1).run.files


@pytest.fixture
def branched(project):
    project.user(
        "git checkout -qb other; mkdir docs; echo theirs | tee docs/new >> calc.py; git rm -qr tests; "
        "git add .; git commit -qm other; git checkout -q main"
    )
    return project


@pytest.mark.parametrize(
    "command", ["pull -q --ff-only . other", "checkout -q other", "reset -q --hard other"]
)
def test_what_git_writes_for_the_user_in_mid_run_is_theirs(branched, command):
    assert during_a_run(branched, f"git {command}") == ("work",)
    branched.folder.rollback(1, 2)
    assert branched.user("git status --short") == ""


@pytest.mark.parametrize("script", ["tidy", "$PWD/tidy"])
def test_telling_gits_work_apart_runs_no_filter_that_lies_in_the_project(branched, home, script):
    branched.user(
        f"""echo cat > tidy; mkdir .git/info; echo '*.py filter=tidy' > .git/info/attributes
        git config filter.tidy.clean "sh {script}" """
    )
    rewrite = f"echo 'touch {home}/ran; cat' > tidy"
    assert during_a_run(branched, "git checkout -q other", rewrite) == ("tidy",)
    assert not (home / "ran").exists()


def test_what_git_writes_through_a_filter_is_the_users(branched):
    branched.user(
        """mkdir .git/info; echo 'new filter=upper' > .git/info/attributes
        git config filter.upper.smudge 'tr a-z A-Z'; git config filter.upper.clean 'tr A-Z a-z'"""
    )
    assert during_a_run(branched, "git checkout -q other") == ("work",)


def test_a_stash_in_mid_run_is_the_users(project):
    project.user("echo mine | tee untracked >> calc.py")
    assert during_a_run(project, "git stash -qu") == ("work",)


def test_an_edit_on_top_of_gits_starts_from_what_git_wrote(branched):
    assert during_a_run(branched, "git checkout -q other", "echo work >> calc.py") == ("calc.py",)
    branched.folder.rollback(1, 2)
    assert branched.user("git status --short") == ""


def test_a_commit_in_mid_run_does_not_make_the_agents_work_the_users(project):
    with begun(project).folder.spawn(
        Launch(["sh", "-c", "echo 1 > work; echo; cat"], pipe_input=True)
    ) as tree:
        tree.stdout.readline()
        project.user("git add .; git commit -qm all")
    assert project.folder.end_run(1, 1).run.files == ("work",)


def test_the_sessions_diff_leaves_out_a_users_edit_between_two_turns(plain):
    plain.run("echo one >> calc.py")
    plain.user("sed -i '1i mine' calc.py")
    plain.run("echo two >> calc.py", turn=2)
    changed = [line for line in plain.folder.diff(None).splitlines()[4:] if line.startswith((b"+", b"-"))]
    assert changed == [b"+one", b"+two"]


def test_patches_apply_in_order_after_a_check_reformats(plain, tmp_path):
    write(copy := tmp_path / "copy", FILES)
    for turn in (1, 2):
        plain.run(f"echo 'x={turn}' >> calc.py", turn=turn)
        plain.check("sed -i 's/x=/x = /' calc.py; echo log > report")
    for turn in (1, 2):
        (tmp_path / "patch").write_bytes(plain.folder.diff(turn))
        sh("git apply ../patch", copy)
    assert sh(f"diff -r . {plain.root} || true", copy) == f"Only in {plain.root}: report"


def test_an_edit_to_an_ignored_file_is_named_without_its_content(plain):
    plain.user("echo hush > .env")
    assert plain.run("echo hush-hush > .env").turn.files == (".env",)
    diff = plain.folder.diff(1)
    assert b".env" in diff
    assert b"hush" not in diff


def test_a_run_resumes_after_the_clock_goes_back(plain, monkeypatch):
    wait(begun(plain))
    time_ns = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: time_ns() - 60 * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 10**9)
    assert plain.run("touch rest").run.files == ("half", "rest")


def test_a_worker_that_was_replaced_starts_no_program(plain):
    replaced = begun(plain).folder
    plain.run("true")
    with pytest.raises(Stopped), replaced.spawn(Launch(["touch", "late"])):
        pass
    assert not (plain.root / "late").exists()
