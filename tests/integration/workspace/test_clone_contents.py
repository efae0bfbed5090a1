"""A clone is the user's repository as they know it."""

import os
from threading import Event

import pytest

from app.core.failures import Fault
from app.settings import RemoteTable
from app.workspace.git.take import CloneBranch
from scripts.toolchains import programs_of
from tests.integration.workspace.project import sh

REFS = "git for-each-ref --format='%(refname) %(objectname)' | grep -v autopilot"


@pytest.fixture
def isolated(project):
    return project.using(isolated=True)


@pytest.fixture
def with_submodules(isolated, home):
    sh(
        """git config --global protocol.file.allow always
        git clone -q project inner; git clone -q project lib
        cd lib; git submodule -q add ../inner; git commit -qm inner
        cd ../project; git submodule -q add ../lib 'a lib'; git submodule -q update --init --recursive
        git commit -qm lib""",
        home,
    )
    return isolated


@pytest.fixture
def with_lfs(isolated, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{programs_of('git-lfs')}")
    isolated.user(
        "git lfs install; git lfs track '*.bin'; echo old > old.bin; git add .; git commit -qm large"
    )
    return isolated


def test_it_has_the_users_branches_remote_refs_and_tags(isolated):
    isolated.user(
        """git tag -am One v1; git remote add origin https://ada:hush@example.com/calc.git
        git update-ref refs/remotes/origin/main HEAD; git branch -qu origin/main
        git commit -qm second --allow-empty; git branch topic"""
    )
    isolated.folder.prepare(Event())
    asked = f"{REFS}; git describe; git rev-parse main@{{u}}"
    assert isolated.agent(asked) == isolated.user(asked)
    assert "hush" not in (isolated.folder.path / ".git/config").read_text()


def test_a_commit_is_by_the_user_of_that_repository(isolated):
    isolated.user("git config user.name 'Ada L'; git config user.email ada@example.com")
    isolated.run("touch new")
    isolated.folder.finish_turn(1, "Add")
    assert isolated.user("git log -1 --format='%an %ae %cn' autopilot/s1") == "Ada L ada@example.com Ada L"


@pytest.mark.parametrize(
    ("options", "ref"),
    [
        ("--filter=blob:none", None),
        ("--filter=tree:0", "v1"),
        ("--filter=blob:none --depth=1 --sparse", None),
    ],
)
def test_a_partial_clone_is_worked_in(isolated, home, options, ref):
    isolated.user(
        f"""git tag v1; echo '# later' >> calc.py; git commit -qam second
        git config uploadpack.allowFilter true; git clone -q {options} file://$PWD ../part"""
    )
    project = isolated.using(workspace=str(home / "part"), ref=ref)
    project.run("test -e tests/test_calc.py; git log --oneline; echo 1 >> calc.py")
    project.folder.finish_turn(1, "Add")
    assert project.user("git diff --numstat autopilot/s1~ autopilot/s1").split() == ["1", "0", "calc.py"]


def test_objects_that_the_users_repository_borrows_are_there(isolated, home):
    sh("git clone -q --shared project borrower", home)
    project = isolated.using(workspace=str(home / "borrower"))
    project.folder.prepare(Event())
    assert project.agent("git log --format=%s") == "first"


def test_submodules_are_as_in_the_users_folder(with_submodules):
    with_submodules.user("cd 'a lib'; echo mine > calc.py; echo new > new; touch a.secret .env")
    project = with_submodules.using(setup=("git submodule update --init --recursive",))
    project.run("touch work")
    asked = "git submodule status --recursive; cd 'a lib'; git status -s -uno; cat calc.py new inner/calc.py"
    assert project.agent(asked) == project.user(asked)
    assert project.agent("ls -A 'a lib' | grep -c 'secret\\|env'") == "0"
    assert project.folder.finish_turn(1, "Work").note == ""
    assert project.user("git diff --name-only main autopilot/s1") == "work"
    project.folder.remove(force=False)


def test_at_a_ref_submodules_are_as_it_pins_them(with_submodules):
    with_submodules.user("cd 'a lib'; git rm -q calc.py; git commit -qm later")
    project = with_submodules.using(ref="main")
    project.folder.prepare(Event())
    assert project.agent("git status -s; ls a*/calc.py a*/inner/calc.py | wc -l") == "2"


def test_a_repository_in_an_unused_submodules_place_is_not_obeyed(with_submodules):
    with_submodules.user("git submodule -q deinit -f .; git clone -q ../inner 'a lib'")
    with_submodules.folder.prepare(Event())
    assert with_submodules.agent("ls -A 'a lib'") == ""


@pytest.mark.toolchains
def test_large_files_have_their_content(with_lfs):
    with_lfs.user("echo mine > mine.bin")
    with_lfs.run("true")
    assert with_lfs.agent("git status -s; cat old.bin mine.bin").split() == ["old", "mine"]
    assert with_lfs.folder.finish_turn(1, "Nothing") is None


@pytest.mark.toolchains
def test_a_large_file_is_committed_as_a_pointer_and_handed_back(with_lfs):
    with_lfs.run("echo new > new.bin; echo changed > old.bin")
    with_lfs.folder.finish_turn(1, "Work")
    assert with_lfs.user("git show autopilot/s1:new.bin") == with_lfs.user("echo new | git lfs clean")
    assert with_lfs.agent("git status -s") == ""
    CloneBranch(with_lfs.root, "autopilot/s1").take()
    assert with_lfs.user("cat new.bin old.bin").split() == ["new", "changed"]


@pytest.mark.toolchains
def test_a_urls_large_files_are_fetched_and_pushed(with_lfs, home):
    url = f"file://{home}/host.git"
    with_lfs.user(f"git init -q --bare ../host.git; git remote add origin {url}; git push -q origin main")
    project = with_lfs.with_settings(remotes={"here": RemoteTable(prefix=f"file://{home}")})
    project = project.using(workspace=url, push=True, branch="more")
    project.run("cat old.bin old.bin > new.bin")
    project.folder.finish_turn(1, "Work")
    assert sh(f"git clone -q -b more {url} fresh; cat fresh/new.bin", home).split() == ["old", "old"]


@pytest.mark.parametrize("script", ["tool.sh", "$PWD/tool.sh", "\\$(git rev-parse --show-toplevel)/tool.sh"])
def test_a_filter_that_an_earlier_agent_could_have_written_is_not_run(isolated, home, script):
    isolated.user(
        f"""git config filter.tidy.clean "sh {script}"; echo 'new filter=tidy' > .gitattributes
        echo 'touch {home}/ran; cat' > tool.sh; echo 1 > new"""
    )
    with pytest.raises(Fault, match="--ref HEAD"):
        isolated.folder.prepare(Event())
    isolated.using("s2", ref="HEAD").folder.prepare(Event())
    assert not (home / "ran").exists()
