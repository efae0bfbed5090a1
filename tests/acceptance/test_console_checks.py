"""Checks, guards and obstacles in the console, in a real browser."""

from playwright.sync_api import expect

from tests.acceptance.test_proof import CHECK, MEND, OLD, PROJECT, WEAKEN
from tests.support import browser as fixtures
from tests.support.scripts import Act

browser, tab = fixtures.browser, fixtures.tab


def test_a_guards_old_failures_are_counted_and_named_but_not_marked_as_failing(service, tab):
    service.script(agent=[MEND])
    session = service.session(PROJECT | OLD, guards=[CHECK])
    session.run()
    tab.open(service, session)
    checks = tab.region("Checks")
    expect(checks).to_contain_text("1 fixed, 1 still failing")
    expect(checks.get_by_role("img")).to_have_accessible_name("No worse than before")
    checks.locator("summary").click()
    expect(checks).to_contain_text("test_old.py::Old.test_old")


def test_a_prompt_that_the_evidence_forced_is_not_put_down_to_the_reviewer(service, tab):
    service.script(agent=[WEAKEN, Act()])
    session = service.session(PROJECT, checks=[CHECK], max_rounds=1)
    session.run()
    tab.open(service, session)
    expect(tab.region("Timeline")).to_contain_text("The reviewer approved, but the evidence sends it back")
    expect(tab.region("Checks")).to_contain_text("With tests and runner settings as the user left them")
