"""Tools around the package managers, and servers that a check starts."""

import os
import shutil
import subprocess

import pytest

from scripts.install_programs import postgres_folder
from tests.integration.toolchains.projects import NPMRC
from tests.integration.workspace.project import write
from tests.support.browser import FLAGS, PROGRAMS
from tests.support.servers import NOT_AS_ROOT
from tests.support.service import AUTOPILOT

pytestmark = pytest.mark.toolchains

SERVE_AND_OPEN = """
const server = require("node:http").createServer((_, reply) => {
  reply.setHeader("content-type", "text/html");
  reply.end("<body><script>document.body.append(`sum ${40 + 2}`)</script>");
});
server.listen(0, "127.0.0.1", () => {
  const [program, ...flags] = process.argv.slice(2);
  const url = `http://127.0.0.1:${server.address().port}`;
  const browser = require("node:child_process").spawn(program, [...flags, url], { stdio: "inherit" });
  browser.on("exit", process.exit);
});
"""


def check_without_root(user, command):
    env = user.env | {"AUTOPILOT_HOME": str(user.home / "service")}
    argv = [*NOT_AS_ROOT, AUTOPILOT, "check", command]
    done = subprocess.run(argv, cwd=user.project.root, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_check_starts_its_own_postgresql(user):
    script = f"""set -e; PATH={postgres_folder()}:$PATH; export PGDATA=/tmp/data
        initdb --no-sync --auth=trust > /dev/null
        pg_ctl --wait --timeout=120 -l /tmp/log -o '-k /tmp -p 54329' start
        psql -h 127.0.0.1 -p 54329 -Atc "select 'sum ' || 40 + 2" postgres"""
    assert "sum 42" in check_without_root(user(files={"check.sh": script}), "bash check.sh")


def test_a_check_opens_its_own_page_in_chromium(user):
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program and os.environ.get("CI") != "true":
        pytest.skip("Chromium is not on PATH.")
    command = f"node open.js {program} --headless --dump-dom {' '.join(FLAGS)}"
    assert "sum 42" in check_without_root(user(files={"open.js": SERVE_AND_OPEN}), command)


def test_husky_lets_an_install_pass_with_the_hooks_untouched(user):
    manifest = '{"scripts": {"prepare": "husky && echo prepared"}}'
    me = user(("husky",), {".npmrc": NPMRC}, {"package.json": manifest, ".husky/pre-commit": "true"})
    me.shell("npm install; echo '# mine' >> .husky/_/h")
    me.commit()
    state = "cat .git/config .husky/_/*"
    before = me.shell(state)
    result = me.project.check("npm install")
    assert (result.exit_code, "prepared\n" in result.output) == (0, True), result.output
    assert me.shell(state) == before


def test_git_compares_a_file_in_lfs(user):
    me = user(("git-lfs",), files={"same.bin": "same", "other.bin": "old"})
    me.shell("git lfs install; git lfs track '*.bin'")
    me.commit()
    assert me.project.agent("touch same.bin; printf new > other.bin; git status --short") == "M other.bin"


def test_mise_gives_the_tools_of_a_trusted_project(user):
    settings = {".config/mise/config.toml": "[settings]\noffline = true\ndisable_hints = ['*']\n"}
    me = user(("mise",), settings, {"mise.toml": '[tools]\ngo = "1.0.0"\n[env]\nWHO = "project"\n'})
    go = me.home / ".local/share/mise/installs/go/1.0.0/bin/go"
    write(go.parent, {"go": '#!/bin/sh\necho "pinned by the $WHO"'})
    go.chmod(0o755)
    assert me.shell("mise trust --quiet; mise exec -- go") == "pinned by the project\n"
    assert me.project.check("mise exec -- go").output == "pinned by the project\n"
