import subprocess
import time

import pytest

from app.workspace.snapshots.gitignore import Rules
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules
from tests.integration.workspace.project import write

PATHS = [
    *("app/local", "app/main.py", "conf/a.key", "a/conf/b.key", "a/b.py", "a/b.txt", "d/keep.py", "d/e/f"),
    *("x/my-secrets/y/z.json", "secret/z.json", "log.1", "log.x", "#a", "!a", "a b ", "]", "é", "a\nb"),
]


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "/*\n!/app/", ".git/info/exclude": "local"},
        {".gitignore": "*.key", "a/.gitignore": "!conf/"},
        {".gitignore": "*\n!*/\n!*.py"},
        {".gitignore": "d/**\n!d/keep.py\r\na/**/\n**/app/**/*.py  "},
        {".gitignore": "**/*secret*/**/*.json\n*.[[:digit:]]\n[]x]\n??\na?b"},
        {".gitignore": "#a\n\\!a\na b\\ \nlog.[!0-9]\n[a\nd\\\n./conf\n[[:no:]]\n/\na[/]b.py\nlog.1/"},
    ],
)
def test_rules_ignore_what_git_ignores(project, files):
    write(project.root, files | dict.fromkeys(PATHS, ""))
    asked = ["git", "check-ignore", "-z", "--stdin"]
    by_git = subprocess.run(asked, input="\0".join(PATHS), cwd=project.root, capture_output=True, text=True)
    rules = IgnoreRules(project.root, outer_rules(project.root))
    assert list(filter(rules.cover, PATHS)) == by_git.stdout.split("\0")[:-1]


@pytest.mark.parametrize(
    "line", ["*a" * 30 + "b", "**/*a*/" * 15 + "b", "[" * 50_000, "[" + "[:a" * 20_000], ids=len
)
def test_a_hostile_rule_takes_no_time(line):
    started = time.process_time()
    assert Rules([line]).verdict("/".join(["a" * 100] * 40)) is None
    assert time.process_time() - started < 1


def test_a_folder_named_venv_is_ignored_only_if_it_is_a_virtual_environment(plain):
    changes = plain.run("mkdir -p venv src/venv; touch venv/pyvenv.cfg src/venv/m.py")
    assert changes.run.files == ("src/venv/m.py",)


def test_the_parents_rules_do_not_hide_what_a_submodule_tracks(project):
    project.user(
        """git init -q lib; cd lib; mkdir build; echo 1 > build/kept; git add .; git commit -qm first
        cd ..; git submodule -q add ./lib lib"""
    )
    project.run("echo 2 > lib/build/kept")
    assert "+2" in project.shown()
