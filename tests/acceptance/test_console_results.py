"""What the console says of finished work, and what can be done to it."""

import re
import subprocess

from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.scripts import NOT_YET, Act, Hold

browser, tab = fixtures.browser, fixtures.tab

TURN_BADGES = ".turn > summary .badge"


def repository(service):
    folder = service.folder()
    prepare = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First"
    subprocess.run(prepare, shell=True, check=True, cwd=folder, env=service.environ)
    return folder


def test_a_question_with_a_turn_queued_behind_it_still_needs_the_user(service, tab):
    service.script(reviewer=[asking := Hold("HUMAN\nWhich port?"), "ALL_CLEAR"])
    session = service.session()
    session.send()
    queued = session.send("And this.")
    asking.release()
    service.finished(queued)
    tab.open(service, session)
    expect(tab.region("Why you are needed")).to_contain_text("Which port?")
    expect(tab.page.locator(".heading .badge")).to_have_text("Question")


def test_an_open_question_is_said_once(service, tab):
    service.script(reviewer=["HUMAN\nWhich port?"])
    session = service.session()
    session.pursue()
    tab.open(service, session)
    expect(tab.region("Timeline")).to_contain_text("Goal paused")
    expect(tab.page.get_by_text("Which port?").filter(visible=True)).to_have_count(1)


def test_a_finished_session_opens_on_its_report(service, tab):
    name = "![a](b) *c* | @d"
    service.script(agent=[Act(say="I added it.", shell=f"echo x > '{name}'")])
    session = service.session()
    session.run()
    tab.open(service)
    expect(tab.row("Results", session)).to_contain_text(
        re.compile("Done, 1 doubt.*1 file changed.*No check ran")
    )
    tab.row("Results", session).click()
    expect(tab.region("Report")).to_contain_text(re.compile("No check ran.*I added it", re.DOTALL))
    expect(tab.region("Report").get_by_text(name, exact=True)).to_be_visible()
    expect(tab.page.locator(".heading .badge")).to_have_text("Done, 1 doubt")


def test_a_reply_under_the_report_leads_to_the_timeline(service, tab):
    session = service.session()
    session.run()
    tab.open(service, session, view="report")
    tab.field("Reply").fill("One more thing.")
    tab.button("Send").click()
    expect(tab.region("Timeline")).to_contain_text("One more thing.")


def test_done_does_not_stand_alone_when_there_is_a_doubt(service, tab):
    service.script(agent=[Act(shell="touch a")])
    session = service.session()
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(TURN_BADGES)).to_have_text("Done, 1 doubt")
    expect(tab.page.locator(".ending")).to_contain_text("No check ran.")


def test_a_guard_is_set_in_the_form_and_shown_with_its_result(service, tab):
    tab.open(service, view="new")
    tab.field("Workspace").fill(str(service.folder()))
    tab.field("What should the agent do?").fill("Tidy up.")
    tab.field("Guards").fill("test -d .")
    tab.button("Start").click()
    expect(tab.region("Checks").locator(".check")).to_contain_text("test -d .")
    tab.page.get_by_role("heading", name="Settings").click()
    expect(tab.page.locator("dt:text-is('Guards') + dd")).to_have_text("test -d .")


def test_a_rollback_marks_the_turns_that_it_reverted_until_it_is_undone(service, tab):
    service.script(agent=[Act(shell="touch a"), Act(shell="touch b")])
    session = service.session(checks=["true"])
    session.run()
    session.post("rollback", turn_id=session.run()["id"])
    tab.open(service, session)
    expect(tab.page.locator(TURN_BADGES)).to_have_text(["Done", "Reverted", "Rolled back"])
    tab.button("Undo").click()
    tab.confirm("Undo")
    expect(tab.page.locator(TURN_BADGES).nth(1)).to_have_text("Done")
    assert (session.folder / "b").exists()


def test_a_rollback_that_clashes_with_the_users_edit_offers_a_way_on(service, tab):
    tab.tolerate("409")
    service.script(agent=[Act(shell="echo agent > a; touch b")])
    session = service.session({"a": "first\n"})
    session.run()
    (session.folder / "a").write_text("mine\n")
    tab.open(service, session, view="changes")
    tab.button("Roll back").click()
    tab.confirm("Roll back")
    tab.confirm("Keep those files")
    expect(tab.button("Undo")).to_be_visible()
    assert {file.name: file.read_text() for file in session.folder.iterdir()} == {"a": "mine\n"}


def test_a_rollback_that_would_change_nothing_is_not_offered(service, tab):
    service.script(agent=[Act(shell="touch a")])
    session = service.session()
    turn = session.run()
    tab.open(service, session, view="changes")
    expect(tab.button("Roll back")).to_be_visible()
    session.post("rollback", turn_id=turn["id"])
    expect(tab.button("Roll back")).to_be_hidden()


def test_a_long_prompt_that_was_cancelled_in_the_queue_can_be_read_and_sent_again(service, tab):
    service.script(agent=[Hold(Act())])
    prompt = "Start. " + "word " * 300 + "The middle. " + "word " * 300 + "End."
    session = service.session()
    session.send()
    session.send(prompt)
    tab.open(service, session)
    tab.button("Cancel").click()
    turn = tab.page.locator(".turn", has_text="Start.")
    turn.get_by_text("The whole prompt").click()
    expect(turn).to_contain_text("The middle.")
    turn.get_by_role("button", name="Edit and send again").click()
    expect(tab.field("Reply")).to_have_value(prompt)


def test_deleting_a_clone_says_where_its_work_stays(service, tab):
    tab.tolerate("404")
    service.script(agent=[Act(shell="touch made")])
    session = service.session(folder=repository(service), isolated=True)
    branch = session.run()["branch"]
    tab.open(service, session)
    expect(tab.page.locator(".ending")).to_be_visible()
    tab.page.get_by_role("heading", name="Settings").click()
    tab.button("Delete session").click()
    expect(tab.page.get_by_role("dialog")).to_contain_text(
        f"stays on the branch {branch} in {session.folder}"
    )


def test_a_git_urls_session_with_the_only_copy_of_its_work_can_be_deleted_anyway(service, tab):
    tab.tolerate("404", "409")
    service.script(agent=[Act(shell="touch made")])
    session = service.session(folder=f"file://{repository(service)}")
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(".ending")).to_be_visible()
    tab.page.get_by_role("heading", name="Settings").click()
    tab.button("Delete session").click()
    tab.confirm("Delete")
    expect(tab.page.get_by_role("dialog")).to_contain_text("only copy")
    tab.confirm("Delete anyway")
    expect(tab.region("Results")).to_be_visible()
    service.call("GET", session.path, expect=404)


def test_powers_globs_and_backslashes_stay_as_written(service, tab):
    text = r"x**2 + y**2, src/**/a and b/**/c, f(**a, **b), \d+\.\d+"
    service.script(agent=[Act(say=f"{text} and **bold**.")])
    session = service.session()
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(".said")).to_have_text(f"{text} and bold.")


def test_a_table_in_a_plan_is_a_table(service, tab):
    service.script(agent=[Act(plan="Steps:\n| File | Change |\n|---|--:|\n| `a.py` | `x \\| y` |\nDone.")])
    session = service.session(plan_approval="human")
    session.run(plan=True)
    tab.open(service, session)
    expect(tab.region("Pending plan").locator("th, td")).to_have_text(["File", "Change", "a.py", "x | y"])


def test_a_change_of_line_endings_shows(service, tab):
    service.script(agent=[Act(shell=r"printf 'one\r\n' > a.txt; printf 'two\r\n' >> dos.txt")])
    session = service.session({"a.txt": "one\n", "dos.txt": "one\r\n"})
    session.run()
    tab.open(service, session, view="changes")
    expect(tab.page.locator(".file :is(del, ins)")).to_have_text(["one", "oneCRLF", "two"])


def test_a_renamed_file_is_one_change(service, tab):
    service.script(agent=[Act(shell="mv old.txt 'new name.txt'; echo more >> 'new name.txt'")])
    session = service.session({"old.txt": "a line\n" * 20})
    session.run()
    tab.open(service, session, view="changes")
    expect(tab.page.locator(".file code")).to_have_text(["old.txt → new name.txt"])
    expect(tab.page.locator(".file :is(del, ins)")).to_have_text(["more"])


def test_a_checks_output_is_not_repeated_by_every_message_that_quotes_it(service, tab):
    service.script(judge=[NOT_YET])
    session = service.session(
        {"log": "Traceback\n" + "  a frame\n" * 5}, checks=["cat log; false"], max_rounds=1
    )
    session.pursue(judge="checks", turn_budget=1)
    tab.open(service, session)
    expect(tab.region("Timeline")).to_contain_text("Goal out of turns")
    tab.region("Timeline").locator(".check > summary").last.click()
    expect(tab.page.get_by_text(re.compile("Traceback")).filter(visible=True)).to_have_count(1)


def test_a_capped_turn_does_not_end_with_a_failure_that_its_last_run_mended(service, tab):
    service.script(agent=[Act(shell="touch other"), Act(shell="touch made")])
    session = service.session(checks=["test -f made"], max_rounds=1)
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(".ending")).to_contain_text("Out of rounds")
    expect(tab.page.locator(".ending")).not_to_contain_text("test -f made")
