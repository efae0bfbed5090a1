import base64
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from app.core.failures import Conflict, Fault, Invalid, Stopped
from app.settings import RemoteTable
from app.workspace.admission import admit
from app.workspace.git.take import CloneBranch
from tests.integration.workspace.project import FILES, processes_naming, sh, until, write

TOKEN = "a-token-for-tests"
BASIC = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


@pytest.fixture
def isolated(project):
    return project.using(isolated=True)


def test_a_clone_gets_uncommitted_work_and_named_ignored_files_and_is_set_up_once(isolated):
    isolated.user("echo 1 >> calc.py; git rm -qr tests; echo 2 > new; touch a.secret b.secret")
    project = isolated.using(copy=("a.*",), setup=("mkdir -p build; echo once >> build/log",))
    project.folder.prepare(Event())
    assert project.run("true").run.file_count == 0
    listed = project.agent("ls; tail -qn1 calc.py; cat build/log; git status -s")
    assert listed.split() == ["a.secret", "build", "calc.py", "new", "1", "once"]
    assert project.folder.finish_turn(1, "Nothing") is None


def test_each_turn_is_committed_and_fetched_back(isolated):
    isolated.run("echo 1 > one; rm -r tests; ln -s one tests; touch key.secret")
    first = isolated.folder.finish_turn(1, "Add one")
    assert isolated.folder.finish_turn(1, "Add one") == first
    isolated.run("chmod +x one", turn=2)
    second = isolated.folder.finish_turn(2, "Run one")
    assert second.branch == "autopilot/s1"
    assert isolated.user("git rev-parse refs/remotes/autopilot/s1") == second.commit
    assert isolated.user("git log --format=%s autopilot/s1").splitlines() == ["Run one", "Add one", "first"]
    assert isolated.user("git ls-tree -r --name-only autopilot/s1").split() == [
        ".gitignore",
        "calc.py",
        "one",
        "tests",
    ]
    assert isolated.user("git status -s; git branch") == "* main"
    assert isolated.agent("git status -s; git log -1 --format=%s") == "Run one"
    isolated.folder.rollback(1, as_turn=3)
    isolated.folder.finish_turn(3, "Roll back")
    assert isolated.user("git diff main autopilot/s1") == ""


def committed(project, turn=1):
    project.folder.finish_turn(turn, "Work")
    return project.user("git diff --name-status main autopilot/s1").split()


def test_what_no_diff_showed_is_named_but_neither_committed_nor_deleted_lightly(isolated):
    isolated.user("echo hush > mine.secret")
    project = isolated.using(copy=("mine.secret",))
    project.run("mkdir build; echo 1 > build/key; mv mine.secret renamed")
    project.run("rm .gitignore", run=2)
    assert committed(project) == ["D", ".gitignore"]
    assert project.user("git log -1 --format=%b autopilot/s1").endswith("renamed, build/key")
    with pytest.raises(Conflict):
        project.folder.remove(force=False)


def test_the_users_ignored_files_reach_no_commit(isolated):
    isolated.user(
        """echo 1 > conf; git add conf; git commit -qm conf; git rm -q --cached conf; echo hush > conf
        mkdir .git/info node_modules; printf 'conf\\nlocal' > .git/info/exclude
        touch .env node_modules/a a.secret"""
    )
    project = isolated.using(copy=(".env", "a.secret"), setup=("touch .npmrc; echo token >> calc.py",))
    project.run("test -e .env; : > .gitignore; touch local")
    assert committed(project) == ["M", ".gitignore", "D", "conf"]


def test_commits_go_through_gits_conversions(isolated):
    isolated.user(
        """printf '* text=auto eol=crlf\\nvault filter=up' > .gitattributes; git add .; git commit -qm rules
        git config filter.up.clean 'tr a-z A-Z'; git config core.fileMode false
        echo hush > vault; chmod +x calc.py; echo '# mine' >> calc.py"""
    )
    isolated.run("sed -i s/-/+/ calc.py")
    isolated.folder.finish_turn(1, "Fix")
    seen = isolated.user(
        "git diff --numstat --summary main autopilot/s1 calc.py; git show autopilot/s1:vault"
    )
    assert seen.split() == ["2", "1", "calc.py", "HUSH"]


def test_the_commit_is_the_tree_that_passed_without_what_it_ignores(isolated):
    isolated.user("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm lib")
    script = "mkdir dist venv; touch dist/a b.key venv/m.py lib/x; printf 'dist/\\n*.key' >> .gitignore"
    isolated.run(script)
    assert "b.key" in isolated.shown()
    isolated.check("echo >> calc.py; env > report")
    note = isolated.folder.finish_turn(1, "Work").note
    assert [line.partition(": ")[2] for line in note.split("\n\n")] == [
        "b.key, dist/a, lib/x",
        "report",
        "calc.py",
    ]
    assert committed(isolated) == ["M", ".gitignore", "M", "calc.py", "A", "venv/m.py"]
    (isolated.folder.path / "lib/x").unlink()
    (isolated.folder.path / "calc.py").write_text("mine")
    with pytest.raises(Conflict, match="in no commit"):
        isolated.folder.remove(False)
    isolated.folder.finish_turn(2, "Mine")
    assert isolated.user("git show autopilot/s1:calc.py") == "mine"
    with pytest.raises(Conflict, match=r"in no commit: b\.key, dist/a\. "):
        isolated.folder.remove(False)


def test_a_file_is_no_secret_just_because_an_ignored_one_was_copied_from_it(isolated):
    isolated.user("echo PORT=1 > .env.example; git add .; git commit -qm example")
    project = isolated.using(setup=("cp .env.example .env",))
    project.run("mv .env.example moved; echo PORT=2 > sample")
    project.check("cp sample local.secret")
    project.run("true", run=2)
    assert committed(project) == ["R100", ".env.example", "moved", "A", "sample"]


def test_a_folder_that_is_ignored_no_longer_has_its_new_files_committed(isolated):
    isolated.run("mkdir build; echo hush > build/old; sed -i /build/d .gitignore")
    isolated.run("echo hush >> build/old; echo 1 > build/new", run=2)
    patch = isolated.shown()
    assert "build/new" in patch
    assert "hush" not in patch
    assert committed(isolated) == ["M", ".gitignore", "A", "build/new"]


def test_a_committed_file_outlasts_a_new_rule_but_not_a_rollback(isolated):
    project = isolated.using(setup=("echo hush > local",))
    project.run("echo 1 >> local")
    assert committed(project) == ["A", "local"]
    project.run("echo local >> .gitignore", turn=2)
    assert committed(project, 2) == ["M", ".gitignore", "A", "local"]
    project.folder.rollback(1, as_turn=3)
    assert committed(project, 3) == []


def test_the_note_names_what_a_check_rewrote_and_comes_without_a_commit_too(isolated):
    isolated.run("touch key.secret")
    published = isolated.folder.finish_turn(1, "Work")
    assert (published.commit, published.note.partition(": ")[2]) == (None, "key.secret")
    isolated.run("echo x=1 >> calc.py", turn=2)
    isolated.check("sed -i 's/x=1/x = 1/' calc.py")
    assert isolated.folder.finish_turn(2, "Work").note == "Changed by a check after a run wrote them: calc.py"


def test_each_turn_is_taken_once_whatever_the_user_does_in_between(isolated):
    isolated.user("echo '# mine' >> calc.py")
    taking = CloneBranch(isolated.root, "autopilot/s1")

    def work(turn, script):
        isolated.run(script, turn=turn)
        isolated.folder.finish_turn(turn, "Work")

    work(1, "chmod +x calc.py")
    work(2, "seq 9 > one; touch kept")
    assert not taking.merge_will_do()
    isolated.user("git commit -q --amend -m reworded")
    assert taking.take().paths == ["calc.py", "kept", "one"]
    isolated.user("test -x calc.py; git add -A; git commit -qm mine; sed -i s/^2/two/ one")
    work(3, "echo 10 >> one; rm -r tests")
    assert (taking.take().paths, taking.take().paths) == (["one", "tests/test_calc.py"], [])
    assert isolated.user("sed -n '2p;$p' one; git diff --cached").split() == ["two", "10"]

    work(4, "echo theirs > one; touch two")
    with pytest.raises(Fault, match=r"Nothing was taken.* one\."):
        taking.take()
    isolated.user("test ! -e two")
    assert taking.take(mark_conflicts=True).conflicts == ["one"]
    isolated.user("grep '^<<<<<<<' one; rm one two")
    assert taking.take(again=True).paths == ["one", "two"]


def test_only_the_sessions_own_work_is_taken_to_another_branch(isolated):
    isolated.user("git checkout -qb feature; touch feature; git add .; git commit -qm feature; touch scratch")
    isolated.run("touch work")
    isolated.folder.finish_turn(1, "Work")
    isolated.user("git stash -qu; git checkout -q main")
    CloneBranch(isolated.root, "autopilot/s1").take()
    assert isolated.user("git status -s") == "?? work"


def test_nothing_is_taken_over_an_edit_to_a_file_that_the_agent_deleted(isolated):
    isolated.run("rm calc.py; touch work")
    isolated.folder.finish_turn(1, "Work")
    isolated.user("echo mine >> calc.py")
    with pytest.raises(Fault, match=r"(?s)Nothing was taken.*calc\.py"):
        CloneBranch(isolated.root, "autopilot/s1").take(mark_conflicts=True)
    assert isolated.user("git status -s") == "M calc.py"


def test_a_merge_will_do_if_the_branch_holds_none_of_the_users_work(isolated):
    isolated.user("touch .env")
    taking = CloneBranch(isolated.root, "autopilot/s1")
    isolated.run("touch one")
    isolated.folder.finish_turn(1, "Work")
    assert taking.merge_will_do()
    isolated.user("git merge -q autopilot/s1")
    isolated.run("touch two", turn=2)
    isolated.folder.finish_turn(2, "Work")
    assert taking.take().paths == ["two"]
    assert not taking.merge_will_do()


def test_the_source_and_its_virtual_environment_are_hidden(isolated, home):
    write(home, {"venv/pyvenv.cfg": "", "venv/bin/tool": ""})
    path = f"{home}/venv/bin:{isolated.root}/tests:/usr/bin:/bin"
    project = isolated.using(env={"VIRTUAL_ENV": f"{home}/venv", "PATH": path})
    project.folder.prepare(Event())
    seen = project.check(f"find {home}/venv {isolated.root} -type f; echo $VIRTUAL_ENV").output
    assert seen == f"{project.folder.path}/.venv\n"


def test_committing_runs_nothing_that_an_unconfined_agent_planted(isolated, home):
    isolated.user("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm lib")
    project = isolated.using(sandbox=False)
    project.run(
        f"""printf '#!/bin/sh\ntouch {home}/ran' > trap; chmod +x trap; mkdir -p .git/hooks
        for hook in pre-commit reference-transaction post-index-change; do cp trap .git/hooks/$hook; done
        echo '* filter=x' > .gitattributes; git config filter.x.clean $PWD/trap
        git config core.fsmonitor $PWD/trap; cp -a .git .gitattributes calc.py lib
        git -C lib -c core.hooksPath=/dev/null update-ref HEAD HEAD~; test ! -e {home}/ran"""
    )
    assert project.folder.finish_turn(1, "Plant")
    assert not (home / "ran").exists()


def test_a_ref_chooses_the_start(isolated):
    isolated.user("git tag v1; echo 2 >> calc.py; git commit -qam second; touch uncommitted")
    project = isolated.using(ref="v1")
    project.folder.prepare(Event())
    assert (project.folder.path / "calc.py").read_text() == FILES["calc.py"]
    assert not (project.folder.path / "uncommitted").exists()
    with pytest.raises(Fault, match="no commit named 'v9'"):
        isolated.using("s2", ref="v9").folder.prepare(Event())


def test_a_shallow_repository_and_a_linked_worktree_can_be_cloned(isolated, home):
    isolated.user("git commit -q --allow-empty -m second; git worktree add -q --detach ../linked")
    sh(f"git clone -q --depth 1 file://{isolated.root} shallow", home)
    for name in ("shallow", "linked"):
        project = isolated.using(name, workspace=str(home / name))
        project.run("touch new")
        published = project.folder.finish_turn(1, "Add")
        assert project.user(f"git rev-parse {published.branch}") == published.commit


@pytest.mark.parametrize("name", ["git-crypt", "sops", "strongbox", "ansible-vault", "git-age"])
def test_plain_text_is_not_committed_where_a_filter_would_encrypt(isolated, name):
    write(isolated.root, {".gitattributes": f"*.vault filter={name}\n", "old.vault": "cipher"})
    isolated.user("git add -A; git commit -qm vault")
    isolated.run("echo plain | tee old.vault new.vault > notes")
    published = isolated.folder.finish_turn(1, "Write")
    assert isolated.user(f"git diff --name-only main {published.commit}") == "notes"
    assert "new.vault" in published.note
    assert "old.vault" in published.note
    with pytest.raises(Conflict):
        isolated.folder.remove(False)


def test_a_file_under_a_filter_that_does_not_encrypt_is_committed(isolated):
    isolated.user("echo '*.svg filter=image' > .gitattributes; git add -A; git commit -qm images")
    isolated.run("echo drawn > logo.svg")
    published = isolated.folder.finish_turn(1, "Draw")
    assert isolated.user(f"git show {published.commit}:logo.svg") == "drawn"


def test_a_stop_ends_a_slow_filter_while_the_clone_is_made(isolated, home):
    isolated.user(
        f"""git config filter.slow.clean 'touch {home}/reached; sleep 600'
        echo 'new filter=slow' > .gitattributes; echo 1 > new"""
    )
    stop = Event()
    Thread(target=lambda: (until((home / "reached").exists), stop.set())).start()
    with pytest.raises(Stopped):
        isolated.folder.prepare(stop)
    assert not processes_naming(f"{home}/reached")


def test_a_turn_that_was_cancelled_still_hands_its_commit_to_the_users_repository(isolated):
    isolated.run("touch work")
    (stop := Event()).set()
    assert isolated.folder.finish_turn(1, "Work", stop).commit == isolated.user("git rev-parse autopilot/s1")


def test_a_failed_setup_is_reported_and_tried_again(isolated):
    project = isolated.using(setup=("test -e tried || { touch tried; echo broken; exit 3; }",))
    with pytest.raises(Fault, match=r"3\.\nbroken"):
        project.folder.prepare(Event())
    project.folder.prepare(Event())


def test_the_only_copy_of_a_commit_is_removed_only_by_force(isolated):
    for project in (isolated, isolated.using("s2")):
        project.run(f"touch {project.session_id}")
        project.folder.finish_turn(1, "Add")
    isolated.folder.remove(False)
    isolated.user("git update-ref -d refs/remotes/autopilot/s2")
    with pytest.raises(Conflict, match="only copy"):
        project.folder.remove(False)
    project.folder.remove(True)
    assert os.listdir(project.settings.home / "sessions") == []


class GitHost(BaseHTTPRequestHandler):
    """`git http-backend` behind a token. It repeats a wrong one in its refusal."""

    def serve(self):
        given = self.headers.get("Authorization", "")
        if given != f"Basic {BASIC}":
            sent = base64.b64decode(given.removeprefix("Basic "))
            self.wfile.write(b"HTTP/1.0 403 No\r\nContent-Type: text/plain\r\n\r\nRefused " + sent)
            return
        path, _, query = self.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "user",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + reply)

    do_GET = do_POST = serve


@pytest.fixture
def remote(project, home, monkeypatch):
    sh("git clone -q --bare project host/team/calc.git", home)
    monkeypatch.setenv("HOST_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHost) as server:
        server.root = home / "host"
        Thread(target=server.serve_forever, args=[0.01]).start()
        prefix = f"http://127.0.0.1:{server.server_port}/team"
        remotes = {"host": RemoteTable(prefix=prefix, token_env="HOST_TOKEN")}
        project.settings = project.settings.model_copy(update={"remotes": remotes})
        project.options = admit(project.settings, project.using(workspace=f"{prefix}/calc.git").options)
        yield project
        server.shutdown()


def test_a_url_is_cloned_and_pushed_with_a_token_that_nothing_else_sees(remote, home):
    project = remote.using(push=True, ref="main")
    sh("git config --global safe.bareRepository explicit", home)
    project.run("env > seen")
    published = project.folder.finish_turn(1, "Add")
    assert sh("git --git-dir=. rev-parse autopilot/s1", home / "host/team/calc.git") == published.commit
    assert sh(f"grep -rlE '{TOKEN}|{BASIC}' . || true", project.settings.home) == ""
    project.folder.remove(False)


def test_a_branch_that_a_colleague_added_to_is_left_for_a_new_one(remote, home, monkeypatch):
    project, host = remote.using(push=True), home / "host/team/calc.git"
    project.run("touch one")
    project.folder.finish_turn(1, "Add")
    theirs = sh("git --git-dir=. commit-tree -p autopilot/s1 -m Theirs main^{tree}", host)
    sh(f"git --git-dir=. update-ref refs/heads/autopilot/s1 {theirs}", host)
    project.run("touch two", turn=2)
    with monkeypatch.context() as patch:
        patch.delenv("HOST_TOKEN")
        with pytest.raises(Fault, match=r"is kept in .*repository\.git"):
            project.folder.finish_turn(2, "Add")
    published = project.folder.finish_turn(2, "Add")
    assert published == project.folder.finish_turn(2, "Add")
    assert published.branch == "autopilot/s1-2"
    tips = sh("git --git-dir=. rev-parse autopilot/s1 autopilot/s1-2", host)
    assert tips.split() == [theirs, published.commit]
    project.folder.remove(False)


def test_without_push_the_remote_is_left_alone(remote, home):
    remote.run("touch new")
    assert remote.folder.finish_turn(1, "Add")
    assert sh("git branch", home / "host/team/calc.git") == "* main"
    with pytest.raises(Conflict):
        remote.folder.remove(False)


def test_a_refused_or_missing_token_is_reported_without_its_value(remote, monkeypatch):
    monkeypatch.setenv("HOST_TOKEN", "hush")
    with pytest.raises(Fault, match=r"Refused x-access-token:\*\*\*"):
        remote.folder.prepare(Event())
    monkeypatch.delenv("HOST_TOKEN")
    with pytest.raises(Fault, match="HOST_TOKEN is not set"):
        remote.folder.prepare(Event())


def test_a_named_branch_is_made_and_then_continued(remote, home):
    for name in ("first", "second"):
        project = remote.using(name, push=True, branch="fix/sums")
        project.run(f"touch {name}")
        assert project.folder.finish_turn(1, name).branch == "fix/sums"
    assert sh("git log --format=%s main..fix/sums", home / "host/team/calc.git").split() == [
        "second",
        "first",
    ]


def test_the_default_branch_is_not_pushed_to(remote):
    with pytest.raises(Fault, match="main is the default branch"):
        remote.using(push=True, branch="main").folder.prepare(Event())


@pytest.mark.parametrize(
    ("push", "name"), [(False, "fix"), (True, "a b"), (True, "a..b"), (True, "-f"), (True, "a/")]
)
def test_a_branch_needs_push_and_a_name_that_git_takes(remote, push, name):
    with pytest.raises(Invalid, match="branch"):
        admit(remote.settings, remote.using(push=push, branch=name).options)


def test_a_urls_submodules_are_fetched_only_from_under_a_prefix(remote, home):
    sh(
        """git clone -q --bare project host/team/lib.git; cp -r host/team/lib.git host/other.git; cd project
        git remote add origin ../host/team/calc.git; git config --global protocol.file.allow always
        git submodule -q add ../lib.git; git submodule -q add ../../other.git
        git commit -qm libs; git push -q origin main""",
        home,
    )
    remote.folder.prepare(Event())
    assert remote.agent("ls lib/calc.py other/*.py 2>/dev/null") == "lib/calc.py"
