"""Goals and plans in the console: their state is current, and there is a way to go on."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.families import commit_all
from tests.support.scripts import MET, NOT_YET, Act, Hold, verdict

browser, tab = fixtures.browser, fixtures.tab


@pytest.mark.parametrize(
    ("review", "told"),
    [
        ("HUMAN\nIt drops the orders table.", "asks you first.*It drops the orders table"),
        ("PROMPT\nIt has no backup.", "has not approved it.*It has no backup"),
    ],
)
def test_the_reviewers_objection_to_a_plan_is_on_the_home_page_and_beside_accept(service, tab, review, told):
    service.script(agent=[Act(plan="Migrate.")], reviewer=[review])
    session = service.session(max_rounds=1)
    session.run(plan=True)
    tab.open(service)
    expect(tab.row("Needs you", session)).to_contain_text(re.compile(told, re.DOTALL))
    tab.row("Needs you", session).click()
    expect(tab.region("Pending plan").locator("form")).to_contain_text(re.compile(told, re.DOTALL))


def test_who_approves_a_plan_is_chosen_beside_the_tick(service, tab):
    service.script(agent=[Act(plan="Plan A.")])
    tab.open(service, service.session())
    expect(tab.region("Checks")).to_be_visible()
    tab.field("Reply").fill("Plan it.")
    tab.field("Plan first").check()
    tab.field("I approve plans myself").check()
    tab.button("Send").click()
    expect(tab.region("Pending plan")).to_contain_text("The reviewer has no objection")


def test_an_objection_that_the_reviewer_overtakes_goes_on_in_the_reply_box(service, tab):
    service.script(agent=[Act(plan="Plan A."), Act()], reviewer=[review := Hold("ALL_CLEAR")])
    session = service.session()
    session.send(plan=True)
    tab.open(service, session)
    expect(tab.region("Pending plan")).to_contain_text("may accept the plan before you answer")
    tab.field("Feedback").press_sequentially("Wait, keep")
    review.release()
    expect(tab.region("Pending plan")).to_be_hidden()
    tab.page.keyboard.type(" the table.")
    expect(tab.field("Reply")).to_have_value("Wait, keep the table.")


def test_a_goal_out_of_turns_shows_each_criterion_and_goes_on(service, tab):
    found = [
        {"number": 1, "met": True, "evidence": "40 ms"},
        {"number": 2, "met": False, "evidence": "No docs"},
    ]
    service.script(judge=[verdict(criteria=found), MET])
    session = service.session(checks=["true"])
    session.pursue("Finish it.", criteria=["It is fast.", "It is documented."], turn_budget=1)
    tab.open(service, session)
    goal = tab.region("Goal")
    expect(goal.locator(".badge")).to_have_text("Out of turns")
    expect(tab.page.locator(".heading .badge")).to_contain_text("Out of turns")
    expect(goal.locator(".criteria li")).to_have_text(["✓It is fast.40 ms", "✕It is documented.No docs"])

    tab.button("Go on with more turns").click()
    expect(tab.field("Criteria")).to_have_value("It is fast.\nIt is documented.")
    tab.confirm("Start")
    expect(goal.locator(".badge")).to_contain_text("Satisfied")
    expect(goal.locator(".budget", has_text="Turns")).to_contain_text("1 of 1")


def test_a_goal_that_a_budget_paused_shows_its_verdict_and_the_raised_budget(service, tab):
    service.script(judge=[NOT_YET, MET])
    session = service.session(autopilot=False)
    session.pursue(token_budget=500)
    tab.open(service, session)
    need, goal = tab.region("Why you are needed"), tab.region("Goal")
    expect(need).to_contain_text("budget of 500 tokens")
    expect(goal).to_contain_text("Not there yet.")
    expect(tab.page.get_by_role("main")).not_to_contain_text("token_budget")

    tab.button("Change the budgets").click()
    tab.budget("Tokens").fill("600")
    tab.confirm("Save")
    expect(need).to_contain_text("budget of 600 tokens")
    tab.button("Change the budgets").click()
    tab.budget("Tokens").fill("1m")
    tab.confirm("Save")
    expect(need).to_contain_text("Ready to resume")
    tab.button("Resume the goal").click()
    expect(goal).to_contain_text("Satisfied")


def test_budgets_are_read_as_the_command_line_reads_them_or_refused(service, tab):
    session = service.session()
    tab.open(service, session)
    tab.button("Set a goal").click()
    tab.field("What should be true in the end?").fill("It works.")
    for name, typed in {"Tokens": "500k", "Time": "8h", "US dollars": "2,50"}.items():
        tab.budget(name).press_sequentially(typed)
    tab.confirm("Start")
    expect(tab.budget("US dollars")).to_have_accessible_description(re.compile("Write it like 5 or 2.50"))
    tab.budget("US dollars").fill("2.50")
    tab.confirm("Start")
    expect(tab.page.get_by_role("dialog")).to_be_hidden()
    (goal,) = service.items("/goals", session_id=session.id)
    assert (goal["token_budget"], goal["time_budget_s"], goal["cost_budget_usd"]) == (500_000, 28_800, 2.5)


@pytest.mark.parametrize("undoing", ["a later turn", "a rollback"])
def test_a_goal_whose_work_was_undone_is_marked_as_past(service, tab, undoing):
    service.script(agent=[Act(shell="touch made"), Act(shell="rm made")])
    session = service.session()
    session.pursue(criteria=["It is made."], checks=["test -f made"])
    tab.open(service, session)
    ticks = tab.page.get_by_role("complementary").locator(".mark.good")
    expect(ticks).to_have_count(2)
    if undoing == "a rollback":
        session.post("rollback", turn_id=session.turns()[0]["id"])
    else:
        session.run()
    expect(tab.region("Goal").locator(".badge")).to_have_text("Satisfied earlier")
    expect(tab.region("Timeline")).to_contain_text("Goal satisfied earlier")
    expect(ticks).to_have_count(0)


@pytest.mark.slow
def test_the_list_does_not_count_a_subgoal_that_was_rolled_back_as_landed(service, tab):
    service.script(agent=[Act(shell="echo more >> lines")])
    session = service.session(folder=commit_all(service.folder()))
    goal = session.pursue(subgoals=[{"intent": "First"}, {"intent": "Second", "after": [1]}])
    session.post("rollback", turn_id=goal["subgoals"][1]["turn_id"])
    tab.open(service)
    expect(tab.page.get_by_text("1 of 2 subgoals landed, 1 rolled back")).to_be_visible()


def test_a_split_goal_shows_its_subgoals_live_and_passes_an_answer_on(service, tab):
    held = Hold(Act(shell="touch a"))
    service.script(agent=[held, Act()], reviewer=["ALL_CLEAR", "HUMAN\nWhich one?", "ALL_CLEAR"])
    session = service.session(folder=commit_all(service.folder()))
    session.goal(subgoals=[{"intent": "First"}, {"intent": "Second", "after": [1]}])
    held.reached()
    tab.open(service, session)
    rows = tab.region("Subgoals").locator("li")
    expect(rows).to_have_text([re.compile("1. First.*Working"), re.compile("2. Second.*Waiting.*after 1")])
    held.release()
    session.await_status("needs_human")
    expect(rows).to_have_text([re.compile("Landed.*1 file changed"), re.compile("Question.*Which one")])
    expect(tab.field("Reply")).to_have_attribute("placeholder", "Answer subgoal 2…")
    tab.field("Reply").fill("The first.")
    tab.button("Send").click()
    session.await_status("idle")
    expect(rows).to_have_text([re.compile("Landed"), re.compile("Landed")])
    rows.last.get_by_role("link").click()
    expect(tab.page.get_by_role("link", name="Part of a split goal")).to_be_visible()
