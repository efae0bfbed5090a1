"""Sessions that take their options from the project, or find them there."""

import subprocess

from tests.support.cli import Shell
from tests.support.scripts import Act

COMMIT = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm First"
TEST = "import unittest, one\nclass Case(unittest.TestCase):\n    def test_one(self): assert one.ONE == 1\n"
TESTED = {"one.py": "ONE = 1\n", "test_one.py": TEST}


def committed(folder):
    subprocess.run(COMMIT, shell=True, cwd=folder, check=True)
    return folder


def test_a_run_without_flags_catches_a_regression(service):
    service.script(agent=[Act(shell="echo 'ONE = 22' > one.py")])
    shell = Shell(service, TESTED)
    said = shell("run", "Change it.", "--max-rounds", "1", expect=4)
    assert "python3 -m unittest  (found in the project" in said
    assert shell.last_turn()["checks"][0]["obstacles"][0]["kind"] == "guard_worse"


def test_no_checks_runs_none(service):
    shell = Shell(service, TESTED | {".autopilot.toml": 'checks = ["false"]'})
    shell("run", "Change it.", "--no-checks")
    assert shell.last_turn()["checks"] == []


def test_rest_does_not_guess(service):
    assert service.session(TESTED).view()["guards"] == []


def test_a_found_guard_that_cannot_start_is_dropped_with_a_doubt(service):
    service.script(agent=[Act(shell="touch made")])
    session = service.session({"Makefile": "test:\n\t@no-such-runner\n"}, discover=True)
    turn = session.run()
    (doubt,) = turn["doubts"]
    assert (turn["outcome"], doubt["kind"], session.view()["guards"]) == ("done", "unchecked", [])
    assert "`make test` was found but failed" in doubt["text"]


def test_a_found_guard_alone_judges_no_goal(service):
    service.session(TESTED, discover=True).post("goals", 422, intent="Add a feature.", judge="checks")


def test_a_found_setup_that_fails_stops_no_run(service):
    folder = committed(service.folder({"package.json": '{"name": "a"}', "package-lock.json": "["}))
    session = service.session(folder=folder, isolated=True, discover=True)
    assert session.view()["setup"] == ["npm ci"]
    assert session.run()["outcome"] == "done"
    assert "`npm ci` was found but failed" in session.frames("doubt")[0]["data"]["text"]


def test_the_file_is_read_once(service):
    service.script(agent=[Act(shell="echo 'checks = []' > .autopilot.toml")])
    session = service.session({".autopilot.toml": 'checks = ["true"]'})
    assert [each["kind"] for each in session.run()["doubts"]] == ["tests_changed"]
    assert [each["command"] for each in session.run()["checks"]] == ["true"]


def test_a_git_url_gets_its_projects_file(service):
    text = 'checks = ["test -e installed && false"]\nsetup = "touch installed"\nmax_rounds = 1'
    folder = committed(service.folder({".autopilot.toml": text}))
    service.script(agent=[Act(shell="test -e installed && touch made")])
    turn = service.session(folder=f"file://{folder}").run()
    assert (turn["outcome"], turn["rounds"], turn["files"]) == ("capped", 1, ["made"])


def test_init_writes_what_it_has_seen_work(service):
    shell = Shell(service, TESTED)
    committed(shell.folder)
    assert "passes in the sandbox" in shell("init", "--setup", "touch installed")
    view = service.session(folder=shell.folder, isolated=True).view()
    assert (view["guards"], view["setup"]) == (["python3 -m unittest"], ["touch installed"])


def test_init_writes_nothing_that_cannot_start(service):
    shell = Shell(service, {"Makefile": "test:\n\t@no-such-runner\n"})
    assert "was not written" in shell("init", expect=1)
    assert not (shell.folder / ".autopilot.toml").exists()


def test_a_goal_is_not_judged_without_its_projects_file(service):
    folder = committed(service.folder({".autopilot.toml": 'chekcs = ["false"]'}))
    goal = service.session(folder=f"file://{folder}").pursue(judge="checks", checks=["true"])
    service.post(f"/goals/{goal['id']}/resume")
    goal = service.goal_at_rest(goal)
    assert (goal["status"], goal["turns_remaining"]) == ("paused", 10)
    assert "did you mean 'checks'?" in goal["paused_reason"]
