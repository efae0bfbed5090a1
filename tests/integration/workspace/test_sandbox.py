import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path
from threading import Event

import pytest

import app
from app.core.failures import Fault
from app.home import Home
from app.sandbox.backends import sandbox_problem
from app.sandbox.bubblewrap import command as bubblewrap
from app.workspace.launch import Launch
from tests.integration.workspace.project import (
    each_back_end,  # noqa: F401
    only_bubblewrap,
    sh,
    write,
)

PROBE = """
import json, socket, sys
def works(action, target):
    try:
        if action == "connect":
            socket.socket(socket.AF_UNIX).connect(target.replace("@", "\\0"))
        else:
            open(target, action).close()
    except OSError:
        return False
    return True
print(json.dumps([name for name, attempt in json.loads(sys.argv[1]).items() if works(*attempt)]))
"""

AS_NOBODY = """
import os, pathlib, sys, threading
from app.core.options import SessionOptions
from app.settings import Settings
from app.workspace import folder
from app.processes import tree
base = pathlib.Path(sys.argv[1])
tree._PYTHON[0], tree._REAPER = "/usr/bin/python3", base / "reaper.py"  # ours may be closed to that user
sys.path[:] = map(os.path.realpath, sys.path)  # a version manager links to it from the home folder
os.setgroups([]); os.setgid(65534); os.setuid(65534)
options = SessionOptions(str(base / "project"), "a", "r", protect=("tests",))
it, stop = folder.Folder(Settings(home=base / "service"), "s", options), threading.Event()
it.prepare(stop)
it.begin_run(1, 1, stop)
script = "mkdir -p tests/shut ~/.npm/a; touch tests/shut/x ~/.npm/a/b; chmod 111 tests/shut; " \\
    "chmod 500 ~/.npm/a; ! touch .git/config && ! test -e ../service/locks"
with it.spawn(folder.Launch(["sh", "-c", script])) as process:
    print(process.wait(20), *it.end_run(1, 1).tampered if process.wait() == 0 else process.stderr)
it.remove(True)
"""


def reached(project, attempts):
    with project.folder.spawn(Launch(["python", "-c", PROBE, json.dumps(attempts)])) as tree:
        return json.loads(tree.stdout.read() or tree.stderr.read())


def test_an_agent_reaches_nothing_of_the_service_or_the_user(project, home):
    service = Home(project.settings.home)
    service.token()
    write(home, {".ssh/id": "key"})
    other = project.using("s2").folder.agent_state / "notes"
    other.touch()
    project.run("true")
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as redis:
        redis.bind(f"{short}/redis.sock")
        redis.listen()
        attempts = {
            "own file": ("a", "calc.py"),
            "token": ("r", str(service.token_file)),
            "redis": ("connect", f"{short}/redis.sock"),
            "hook": ("a", ".git/hooks/pre-commit"),
            "git settings": ("a", ".git/config"),
            "key": ("r", str(home / ".ssh/id")),
            "other session": ("r", str(other)),
            "snapshots": ("r", str(service.path / "sessions/s1/snapshots.sqlite")),
            "worker": ("r", f"/proc/{os.getpid()}/cmdline"),
        }
        assert reached(project, attempts) == ["own file"]
        assert reached(project.using(sandbox=False), attempts) == list(attempts)


def test_a_socket_in_the_services_folder_stays_hidden_under_an_opened_path(plain):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as redis:
        plain.settings = plain.settings.model_copy(update={"home": Path(short, "service")})
        Home(plain.settings.home).create()
        redis.bind(f"{short}/service/redis.sock")
        redis.listen()
        assert plain.agent(f"ls {short}/service", readable=[Path(short)]) == "sessions"


@pytest.mark.skipif([int(n) for n in platform.release().split(".")[:2]] < [6, 12], reason="needs Linux 6.12")
def test_abstract_sockets_are_out_of_reach(plain):
    name = uuid.uuid4().hex
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(f"\0{name}")
        bus.listen()
        assert reached(plain, {"bus": ("connect", f"@{name}")}) == []


def test_writes_outside_the_workspace_never_land(plain, home, tmp_path):
    plain.agent(f"touch ../beside {tmp_path}/above ~/.bashrc ~/.npm/poison ~/.cache/pip/poison")
    assert sorted(os.listdir(home)) == [".gitconfig", "project", "service"]
    assert not (tmp_path / "above").exists()
    assert plain.agent("ls ~/.npm") == "poison"
    assert plain.check("ls ~/.npm").output == ""
    assert plain.using("s2").agent("ls ~/.npm") == ""


def test_even_root_has_no_power_over_mounts(plain, home):
    write(home, {"tools/file": ""})
    script = f"""grep -E 'Cap(Eff|Prm)' /proc/self/status | grep -v 0000000000000000
        grep 'NoNewPrivs:.0' /proc/self/status
        test -w /etc && echo etc; test -e /run/lock && echo run
        mount -o remount,rw,bind {home}/tools 2>/dev/null && echo remounted
        touch {home}/tools/new 2>/dev/null && echo wrote"""
    assert plain.agent(script, readable=[home / "tools"]) == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs without root")
def test_it_works_without_root():
    package = Path(app.__file__).parent
    with tempfile.TemporaryDirectory() as base:
        shutil.copy(package / "processes/reaper.py", base)
        sh("mkdir project; chown -R 65534:65534 .", Path(base))
        env = {"HOME": base, "PATH": "/usr/bin:/bin"}
        command = [sys.executable, "-c", AS_NOBODY, base]
        done = subprocess.run(command, cwd=package.parent, env=env, capture_output=True, text=True)
        assert (done.stdout, done.stderr) == ("0 tests/shut\n", "")
        assert os.listdir(f"{base}/service/sessions") == []


@pytest.mark.parametrize("role", ["plan", "review"])
def test_planners_and_reviewers_read_but_cannot_write(plain, role):
    seen = plain.agent(f"cat {plain.root}/calc.py; touch {plain.root}/new", role=role)
    assert "def add" in seen
    assert "Read-only" in seen


def test_the_reviewer_has_folders_that_the_agent_cannot_write(plain):
    folder = plain.folder
    plain.agent(f"touch {folder.agent_state}/a {folder.review_state}/a {folder.review_dir}/AGENTS.md")
    assert plain.agent(f"touch {folder.review_state}/r; pwd; ls", role="review") == str(folder.review_dir)
    assert (os.listdir(folder.agent_state), os.listdir(folder.review_state)) == (["a"], ["r"])


def test_frozen_paths_cannot_be_written_or_created_and_leave_no_stand_in(plain, home):
    state = home / ".agent"
    write(home, {".agent/deep/settings.json": "mine", "dotfiles/rules": "mine"})
    (state / "rules").symlink_to(home / "dotfiles/rules")
    frozen = [state / name for name in ("deep/settings.json", "local.json", "hooks", "rules")]
    script = """cd ~/.agent; echo ok > history; echo bad > local.json; echo bad > hooks/run; rmdir hooks
        mv deep away; echo bad > deep/settings.json; rm rules; echo bad > rules"""
    plain.agent(script, writable=[state], frozen=frozen)
    [replacement] = state.glob("rules.replaced-*")
    assert sorted(os.listdir(state)) == ["deep", "history", "rules", replacement.name]
    assert (state / "deep/settings.json").read_text() == (state / "rules").read_text() == "mine"


def test_a_frozen_path_holds_when_another_session_ends_first(plain, home):
    write(home, {".agent/history": "", "other/file": ""})
    paths = {"writable": [home / ".agent"], "frozen": [home / ".agent/settings.json"]}
    script = "echo ready; read go; echo bad > ~/.agent/settings.json; cat ~/.agent/settings.json"
    with plain.folder.spawn(Launch(["sh", "-c", script], **paths)) as tree:
        tree.stdout.readline()
        plain.using("s2", workspace=str(home / "other")).agent("true", **paths)
        tree.stdin.close()
        assert tree.stdout.read() == b"{}\n"
    assert os.listdir(home / ".agent") == ["history"]


def test_an_agent_cannot_make_a_plain_folder_a_repository(plain):
    plain.agent("git init -q .")
    assert not (plain.root / ".git").exists()


def test_the_users_nested_repositories_are_read_only(plain):
    plain.user("git init -q vendor")
    plain.run("! touch vendor/.git/planted && ! mv vendor moved")


def test_hooks_among_the_projects_files_are_read_only(project):
    project.user("git config core.hooksPath .husky/_; mkdir -p .husky/_")
    project.run("! touch .husky/_/pre-commit && ! mv .husky moved && touch .husky/pre-commit")


def test_credentials_in_gits_settings_are_hidden(project, back_end):
    project.user(
        "git remote add origin https://me:hush@example.com/a; git config http.extraHeader 'Key: hush'"
    )
    for path in (project.root, project.root / "tests"):
        seen = project.using(workspace=str(path)).agent("git config -l")
        assert ("https://example.com/a" if back_end == "bubblewrap" else "unable to access") in seen
        assert "hush" not in seen


@only_bubblewrap
@pytest.mark.parametrize(
    "secret",
    [
        '[credential]\n\thelper = "!f() { echo username=me; echo password=hush; }; f"',
        '[credential]\n\thelper = "!f() { \\\n echo password=hush; \\\n }; f"',
        "[github]\n\ttoken = hush",
        "[sendemail]\n\tsmtpPass = hush",
    ],
)
def test_a_token_that_is_written_out_in_gits_settings_is_hidden(project, secret):
    with (project.root / ".git/config").open("a") as settings:
        settings.write(f'{secret}\n[credential]\n\thelper = "!echo password=$TOKEN"\n')
    seen = project.agent("cat .git/config; git config -l")
    assert "credential.helper=!echo password=$TOKEN" in seen
    assert "hush" not in seen


def test_a_projects_agent_settings_are_read_only_unless_allowed(plain):
    plain.user("mkdir .claude; echo {} > .mcp.json")
    plain.run("! touch .claude/settings.json && ! rm .mcp.json && ! mv .claude moved")
    plain.using(allow=(str(plain.root / ".claude"),)).agent("touch .claude/allowed")
    assert os.listdir(plain.root / ".claude") == ["allowed"]


def test_a_check_cannot_plant_settings_once_a_vendors_agent_has_worked(plain):
    plain.folder.agent_homes.mkdir(parents=True)
    before = os.listdir(plain.root)
    plant = "mkdir -p .claude; echo {} > .claude/settings.local.json; echo {} > opencode.json; echo tried"
    assert "tried" in plain.folder.run_check(plant, Event()).output
    assert os.listdir(plain.root) == before


@only_bubblewrap
def test_a_mount_that_fails_is_a_fault_and_no_failed_check(plain, home, monkeypatch):
    assert plain.check("echo 'bwrap: nested' >&2; exit 1").exit_code == 1
    assert "yntax error" in plain.check("(").output
    monkeypatch.setattr(bubblewrap, "mount_arguments", lambda _: ["--bind", str(home / "gone"), "/gone"])
    with pytest.raises(Fault, match=r"sandbox cannot start.*gone"):
        plain.check("true")


def test_git_works_in_a_subfolder_and_in_a_linked_worktree(project, home):
    project.user("git worktree add -q ../linked")
    for path in (project.root / "tests", home / "linked"):
        assert project.using(workspace=str(path)).agent("git status -s; git log --format=%s") == "first"


def test_a_subfolder_cannot_read_its_neighbours_secrets(project):
    files = {"api/.env": "hush", "api/tls/id.key": "hush", "api/main.py": "code", "build/lib.js": "built"}
    write(project.root, files | {".gitignore": "build/\n.env\n", ".env": "shared", "tests/.env": "own"})
    inside = project.using(workspace=str(project.root / "tests"))
    script = "cat ../api/.env ../api/tls/id.key ../api/main.py ../build/lib.js ../.env .env 2>/dev/null"
    assert inside.agent(script) == inside.check(script).output == "codebuiltsharedown"
    assert inside.using(allow=(str(project.root / "api"),)).agent("cat ../api/.env") == "hush"


def test_a_link_that_an_agent_planted_opens_nothing(plain, home):
    write(home, {".ssh/id": "key", ".ssh/lib/id": "key"})
    project = plain.using(env={"PATH": f"{plain.root}/bin:{plain.root}/.venv/bin:/usr/bin:/bin"})
    project.agent("ln -s ~/.ssh bin; mkdir -p .venv/bin; ln -s ~/.ssh/bin/python .venv/bin/python")
    project.agent("echo gitdir: ~/.ssh > tests/.git")
    assert "No such file" in project.agent("ls ~/.ssh")
    assert "No such file" in project.using(workspace=str(plain.root / "tests")).agent("ls ~/.ssh")


def test_allow_opens_a_path(plain, home):
    write(home, {"data/in": "1"})
    plain.using(allow=(str(home / "data"),)).agent("cp ~/data/in ~/data/out")
    assert (home / "data/out").exists()


def test_the_services_own_python_runs_when_made_readable(plain):
    package = Path(app.__file__).parent
    code = f"import sys; sys.path.append({str(package.parent)!r}); import app.home; print('ok')"
    readable = [Path(sys.prefix), Path(sys.base_prefix), package]
    assert plain.using(env={}).agent(f'{sys.executable} -c "{code}"', readable=readable) == "ok"


@only_bubblewrap
def test_a_sandbox_that_cannot_start_is_a_fault_with_the_way_out(plain, tmp_path, monkeypatch):
    write(
        tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"}
    )
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(Fault, match=r'uid map.*--no-sandbox.*sandbox = "none"'):
        plain.folder.prepare(Event())
    assert not plain.check("touch ran").passed
    assert not (plain.root / "ran").exists()
    plain.using(sandbox=False).folder.prepare(Event())


@only_bubblewrap
def test_macos_is_told_which_back_end_it_needs(plain, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "sandbox-runtime" in sandbox_problem(plain.settings)


@pytest.fixture
def wheel(plain):
    with zipfile.ZipFile(plain.root / "tiny-1-py3-none-any.whl", "w") as archive:
        archive.writestr("tiny.py", "print('tiny works')")
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr(
            "tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return "./tiny-1-py3-none-any.whl"


def test_pip_works(plain, wheel):
    places = (Path(os.__file__).parent / "ensurepip/_bundled", Path("/usr/share/python-wheels"))
    bundled = [each for place in places for each in place.glob("pip-*.whl")]
    if not bundled:
        pytest.skip("this Python has no bundled pip")
    install = f"python -m venv --without-pip .venv && .venv/bin/python {bundled[0]}/pip install --no-index"
    result = plain.check(f"{install} {wheel} && .venv/bin/python -m tiny")
    assert result.output.endswith("tiny works\n")


def test_uv_works(plain, wheel):
    uv = shutil.which("uv") or shutil.which("uv", path=Path(app.__file__).parents[1] / ".tools/uv/bin")
    if not uv:
        pytest.skip("uv is not installed")
    project = plain.using(env={"PATH": f"{plain.options.env['PATH']}:{Path(uv).parent}", "UV_OFFLINE": "1"})
    result = project.check(f"uv venv && uv pip install --no-index {wheel} && uv run python -m tiny")
    assert result.output.endswith("tiny works\n")


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_works(plain):
    files = {
        "package/package.json": '{"name": "tiny", "version": "1.0.0"}',
        "package/index.js": "console.log('tiny works')",
        "package.json": "{}",
    }
    write(plain.root, files)
    install = "npm install --offline --no-audit --no-fund --no-update-notifier ./tiny.tgz"
    result = plain.check(f"tar czf tiny.tgz package && {install} && node -e 'require(\"tiny\")'")
    assert result.output.endswith("tiny works\n")
