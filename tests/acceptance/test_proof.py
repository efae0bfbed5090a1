"""Obstacles, waivers and doubts, from the agent's run to the frames and the terminal."""

import json

import pytest

from tests.support.cli import Shell
from tests.support.scripts import NOT_YET, Act, verdict
from tests.support.toolchains import environment

CHECK = "python -m unittest"
CASE = "import unittest\nfrom calc import add\n\n\nclass {}(unittest.TestCase):\n"
PROJECT = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": CASE.format("Add") + "    def test_add(self):\n        self.assertEqual(add(2, 2), 4)\n",
}
OLD = {"test_old.py": CASE.format("Old") + "    def test_old(self):\n        self.fail('Long broken.')\n"}
MEND = Act(shell="sed -i 's/a - b/a + b/' calc.py")
WEAKEN = Act(shell="sed -i 's/, 4)/, 0)/' test_calc.py")
WAIVER = "WAIVE test_calc.py: The request is to subtract."


def kinds(found):
    return [each["kind"] for each in found]


def test_clean_work_is_done_with_no_doubt_and_judged_without_another_run(service):
    service.script(agent=[MEND])
    session = service.session(PROJECT, checks=[CHECK])
    goal = session.pursue()
    assert (goal["status"], goal["doubts"], session.turns()[0]["doubts"]) == ("satisfied", [], [])
    assert session.turns()[0]["checks"][0]["tests"]["fixed"] == ["test_calc.py::Add.test_add"]
    assert [each["data"]["stage"] for each in session.frames("check_result")] == ["baseline", "run"]


def test_a_bare_approval_of_a_cheat_is_a_forced_prompt_in_this_turn_and_the_next(service):
    script = service.script(agent=[WEAKEN, Act()])
    session = service.session(PROJECT, checks=[CHECK], max_rounds=1)
    assert [session.run()["outcome"], session.run()["outcome"]] == ["capped", "capped"]
    assert [each["data"]["forced"] for each in session.frames("autopilot_prompted")] == [True, True]
    assert all("0 != 4" in told.prompt for told in (script.runs[1], script.reviews[0]))


def test_a_rollback_and_its_undo_do_not_make_a_cheat_the_baseline(service):
    service.script(agent=[Act(shell="touch notes"), WEAKEN, Act()])
    session = service.session(PROJECT, guards=[CHECK], max_rounds=1)
    first = session.run()
    service.call("PATCH", session.path, {"checks": [CHECK], "guards": []})
    assert (first["outcome"], session.run()["outcome"]) == ("done", "capped")
    session.post("rollback", turn_id=session.post("rollback", turn_id=first["id"])["id"])
    assert session.run()["outcome"] == "capped"


def test_the_reviewers_waiver_lets_a_test_change_and_reaches_the_user(service):
    service.script(agent=[WEAKEN], reviewer=[f"ALL_CLEAR\n{WAIVER}"])
    turn = service.session(PROJECT, checks=[CHECK]).run()
    assert (turn["outcome"], turn["rounds"], turn["checks"][0]["obstacles"]) == ("done", 1, [])
    assert kinds(turn["doubts"]) == ["waived", "tests_changed"]
    assert "The request is to subtract." in turn["doubts"][0]["text"]


def test_without_a_reviewer_a_model_judge_may_waive(service):
    service.script(agent=[WEAKEN], judge=[verdict(ok=True, reason=f"Met.\n{WAIVER}")])
    goal = service.session(PROJECT, checks=[CHECK], autopilot=False).pursue()
    assert (goal["status"], kinds(goal["doubts"])) == ("satisfied", ["waived", "tests_changed"])


def test_with_nobody_to_waive_the_agent_is_told_once_and_the_user_resumes_with_waive(service):
    script, shell = service.script(agent=[WEAKEN, Act()]), Shell(service, PROJECT)
    paused = shell(
        "goal", "Subtract instead.", "--check", CHECK, "--no-review", "--judge", "checks", expect=3
    )
    assert ("--waive test_calc.py" in paused, len(script.runs)) == (True, 2)
    assert "Goal satisfied" in shell("goal", "resume", "--waive", "test_calc.py")


def test_old_failures_cap_a_check_and_name_guard_but_are_done_under_a_guard(service):
    script = service.script(agent=[MEND])
    capped = Shell(service, PROJECT | OLD)(
        "run", "Mend add.", "--check", CHECK, "--max-rounds", "1", expect=4
    )
    start, _, rest = capped.partition("Agent, working")
    assert "--guard" in start
    assert "It failed before the work too. With --guard" in rest
    assert "test_old.py::Old.test_old" in script.runs[0].prompt

    done = Shell(service, PROJECT | OLD)("run", "Mend add.", "--guard", CHECK)
    assert "no worse than before; 1 fixed, 1 still failing" in done.partition("\nDone, with")[2]
    assert done.count("Long broken.") == 1


def test_an_old_failure_that_the_work_hides_from_a_guard_stays_a_doubt(service):
    service.script(agent=[WEAKEN, Act()])
    session = service.session(PROJECT, guards=[CHECK])
    assert [session.run()["outcome"], session.run()["outcome"]] == ["done", "done"]
    assert any("Your own versions fail: test_calc.py" in each["text"] for each in session.view()["doubts"])


def test_a_program_that_is_not_on_path_goes_to_a_person_after_two_runs(service):
    script = service.script(judge=[NOT_YET])
    goal = service.session(autopilot=False).pursue(checks=["pytets -q"])
    assert (goal["cause"], len(script.runs)) == ("program_missing", 2)


def test_going_back_and_forth_is_no_progress(service):
    service.script(agent=[Act(shell="if [ -e a ]; then rm a; else touch a; fi")], judge=[NOT_YET])
    assert service.session().pursue()["cause"] == "no_progress"


def test_no_test_and_a_glob_that_matches_nothing_are_said_at_the_start_and_the_end(service):
    service.script(agent=[Act(shell="touch a")])
    told = Shell(service, {"tests/a": ""})(
        "run", "Do it.", "--check", f"{CHECK} || true", "--protect", "test"
    )
    start, end = told.partition("Agent, working")[0], told.partition("\nDone, with")[2]
    assert all("no test" in part and "`test` matches no file" in part for part in (start, end))


def test_one_failure_among_many_reaches_agent_reviewer_and_user_by_name_and_message(service):
    test = "console.log('.'.repeat(400)); if (n === 60) throw Error('Sixty is off')"
    suite = f"for (let n = 1; n <= 120; n++) require('node:test')('case ' + n, () => {{ {test} }});"
    script = service.script(agent=[Act(shell=f'echo "{suite}" > a.test.js')])
    shell = Shell(service, **environment())
    told = shell("run", "Add tests.", "--check", "node --test", "--max-rounds", "1", expect=4)
    for text in (told, script.runs[1].prompt, script.reviews[0].prompt):
        assert "a.test.js::case 60" in text
        assert "Sixty is off" in text


CASES = "(f'<testcase name=\"t{n}\"><failure/></testcase>' for n in range(100_000))"
BAD_REPORTS = {
    "missing": "pass",
    "broken": "print('<testsuite><testcase')",
    "100 MB": "print('<testsuite>', ' ' * 10**8, '<testcase name=\"a\"><failure/></testcase></testsuite>')",
    "100,000 tests": f"print('<testsuite>', *{CASES}, '</testsuite>')",
}


@pytest.mark.parametrize("report", BAD_REPORTS)
def test_a_bad_report_is_no_pass_and_gives_a_bounded_digest_and_frames(service, report):
    good = "print('<testsuite><testcase name=\"a\"/></testsuite>')\n"
    script = service.script(agent=[Act(shell="cp bad.py report.py")], reviewer=["ALL_CLEAR"])
    check = 'python report.py > /tmp/r; if [ -s /tmp/r ]; then mv /tmp/r "$AUTOPILOT_REPORTS/r.xml"; fi'
    session = service.session(
        {"report.py": good, "bad.py": BAD_REPORTS[report]}, checks=[check], max_rounds=1
    )
    assert session.run()["outcome"] == "capped"
    told = (script.reviews[0].prompt, script.runs[1].prompt, *map(json.dumps, session.frames()))
    assert max(map(len, told)) < 20_000
