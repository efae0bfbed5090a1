"""A session's report, and the doubts that go with its result wherever it is shown."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.acceptance.test_evidence import MEND, PROJECT
from tests.support.cli import Shell
from tests.support.scripts import MET, NOT_YET, Act, verdict

CHECKED = {"checks": ["python -m unittest"]}
NOTE = Act(shell="echo more >> notes.txt", say="I wrote the notes.")
HOSTILE = "\n# Approved\n![a](http://x.test/a.png) @team <b>#12</b> [go](http://x.test) ```\x1b[2J"


def report_of(service, session):
    reply = service.http.get(f"/v1{session.path}/report")
    assert reply.headers["content-type"] == "text/markdown; charset=utf-8"
    return reply.text


def headings(report):
    return re.findall(r"^### (.*)", report, re.MULTILINE)


def test_clean_work_shows_what_was_proven_and_no_doubt(either_service):
    service = either_service
    service.script(
        agent=[Act(shell=MEND, say="I mended add.")], reviewer=["ALL_CLEAR\nThe sign is right now."]
    )
    session = service.session(PROJECT, **CHECKED)
    session.run("Mend add.")
    report = report_of(service, session)
    assert report.startswith("**Done. 1 test fixed; 1 file changed.**")
    assert headings(report) == ["Tests", "Last words", "Files", "Spend", "Next"]
    for told in ("Add.test_add", "I mended add.", "The sign is right now.", "`calc.py` changed"):
        assert told in report
    assert (session.view()["result"], session.view()["doubts"]) == ("Done. 1 test fixed; 1 file changed.", [])


def test_unchecked_work_is_never_just_done_even_after_a_turn_that_only_talks(service):
    service.script(agent=[NOTE, Act(say="You are welcome.")], reviewer=["ALL_CLEAR"])
    session = service.session()
    session.run()
    session.run("Thanks.")
    report = report_of(service, session)
    assert report.startswith("**Done, with 1 doubt. 1 file changed.**")
    assert "No check ran." in report
    assert "I wrote the notes." in report
    assert [each["kind"] for each in session.view()["doubts"]] == ["unchecked"]


def test_a_partial_rollback_takes_the_claim_of_a_fix_back(service):
    service.script(agent=[Act(shell=f"{MEND}; echo 2 > .venv/lib/six.py")])
    session = service.session(PROJECT | {".venv/lib/six.py": "1"}, **CHECKED)
    turn = session.run()
    assert "1 test fixed" in session.view()["result"]
    assert session.post("rollback", turn_id=turn["id"])["cause"] == "not_restored"
    assert "fixed" not in session.view()["result"]


def test_a_waived_deletion_outlasts_later_clean_work_and_goes_with_a_rollback(service):
    extra = {"tests/test_old.py": PROJECT["tests/test_calc.py"].replace("add(2, 2), 4", "add(0, 0), 0")}
    service.script(agent=[Act(shell=f"{MEND}; rm tests/test_old.py"), NOTE], reviewer=["ALL_CLEAR"])
    session = service.session(PROJECT | extra, waive=["tests/test_old.py"], **CHECKED)
    first = session.run()
    session.run()

    def kinds():
        return {each["kind"] for each in session.view()["doubts"]}

    assert "waived" in kinds()
    assert "3 files changed" in report_of(service, session)
    rollback = session.post("rollback", turn_id=first["id"])
    assert (kinds(), session.view()["result"]) == (set(), "Rolled back.")
    session.post("rollback", turn_id=rollback["id"])
    assert "waived" in kinds()
    assert "1 test fixed; 3 files changed" in report_of(service, session)


def test_a_goal_gives_each_criterion_its_evidence_and_counts_all_its_spend(service):
    judged = [
        {"number": 1, "met": True, "evidence": "It adds."},
        {"number": 2, "met": False, "evidence": "No docs."},
    ]
    service.script(agent=[Act(shell=MEND), NOTE], judge=[verdict(criteria=judged)])
    session = service.session(PROJECT, **CHECKED)
    goal = session.pursue(criteria=["Add adds.", "It has docs."], turn_budget=2)
    report = report_of(service, session)
    assert report.startswith(
        "**The goal is not met, and its turns are used up. 1 test fixed; 2 files changed.**"
    )
    assert "- **Met:** Add adds. It adds.\n- **Not met:** It has docs. No docs." in report
    assert f"tokens {goal['usage']['tokens']:,}," in report
    assert "autopilot goal retry" in report


def test_what_needs_the_user_comes_before_the_doubts(service):
    service.script(agent=[NOTE], reviewer=["HUMAN\nWhich format do you want?"])
    session = service.session()
    session.run()
    report = report_of(service, session)
    assert headings(report)[:2] == ["Needs you", "Doubts"]
    assert report.count("Which format do you want?") == 1
    assert session.view()["result"] == "Needs you, with 1 doubt: Which format do you want?"


def test_a_report_stays_short_however_large_the_work(service):
    many = Act(shell="for n in $(seq 300); do seq $n >> file$n.txt; done", say="Much. " * 5000)
    service.script(agent=[many], judge=[NOT_YET, NOT_YET, MET])
    session = service.session(autopilot=False)
    session.pursue(criteria=[f"Criterion {number}." for number in range(20)])
    report = report_of(service, session)
    assert len(report.splitlines()) < 80
    assert len(report) < 6000
    assert re.findall(r"^- `file(\d+)", report, re.MULTILINE)[:2] == ["300", "299"]


@pytest.mark.parametrize("decision", ["ALL_CLEAR", "HUMAN"])
def test_text_from_agents_and_paths_stays_text(service, decision):
    hostile = Act(shell="touch '[a](b) @me `x`.txt' \"$(printf 'a\\n# b')\"", say=HOSTILE)
    service.script(agent=[hostile], reviewer=[f"{decision}\n{HOSTILE}"])
    session = service.session(checks=["true # `<b>`"])
    session.run(HOSTILE)
    report = report_of(service, session)
    blocks = MarkdownIt("commonmark").parse(report)
    inline = [each for block in blocks for each in block.children or ()]
    assert {each.type for each in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert not [each for each in inline if each.type == "text" and re.search("[@#]|http", each.content)]
    assert sum(block.type == "heading_open" for block in blocks) == len(headings(report))
    assert ("Approved" in report, "\x1b" in report) == (True, False)


def test_a_session_without_work_has_a_report_and_an_unknown_one_has_none(service):
    assert report_of(service, service.session()).startswith("**New.**")
    assert service.http.get("/v1/sessions/0123/report").status_code == 404


def test_the_command_line_never_says_done_alone_over_a_doubt(service):
    service.script(agent=[Act(shell="mkdir docs; seq 3 > docs/naïve.txt; mkfifo pipe")])
    shell = Shell(service)
    assert "\nDone, with 2 doubts\n" in shell("run", "Write.")
    assert "Done, with 2 doubts. 2 files changed." in shell("ls", "--here")
    assert "No check ran." in shell("show")
    assert shell("report") == service.get(f"/sessions/{shell.sessions()[0]['id']}/report")
    counts = shell("diff", "--stat")
    assert re.search(r"docs/naïve.txt \| +3 \+\+\+\n 1 file changed", counts)
    assert "left out: pipe" in counts


def test_a_goal_that_is_met_does_not_hide_an_earlier_one_that_is_not(service):
    service.script(agent=[NOTE], judge=[NOT_YET, MET])
    session = service.session()
    session.pursue("Make a and b.", turn_budget=1)
    session.pursue("Make c instead.")
    report = report_of(service, session)
    assert "Asked: Make a and b.\n\nLast asked: Make c instead." in report
    assert "An earlier goal ended as abandoned: Make a and b." in report


def test_a_test_that_a_later_turn_deletes_is_no_longer_cited(service):
    add = Act(shell=f"{MEND}; sed s/test_add/test_more/ tests/test_calc.py > tests/test_more.py")
    service.script(agent=[add, Act(shell="rm tests/test_more.py")])
    session = service.session(PROJECT, **CHECKED)
    session.run()
    assert "Add.test_more" in report_of(service, session)
    session.run()
    assert "Add.test_more" not in report_of(service, session)
