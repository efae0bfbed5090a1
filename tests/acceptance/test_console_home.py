"""The console's home page, and signing in and out."""

import re

from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.scripts import Act, Hold

browser, tab = fixtures.browser, fixtures.tab


def test_failures_need_the_user_until_dismissed(service, tab):
    service.script(agent=[Act(crash="Out of memory."), Act()], reviewer=["PROMPT\nAdd a test."])
    failed, capped = service.session(), service.session(max_rounds=1)
    failed.run()
    capped.run()
    tab.open(service)
    expect(tab.row("Needs you", failed)).to_contain_text(re.compile("Failed.*Out of memory"))
    expect(tab.row("Needs you", capped)).to_contain_text(re.compile("Out of rounds.*Add a test"))
    tab.row("Needs you", failed).get_by_role("button", name="Dismiss").click()
    expect(tab.row("Results", failed)).to_contain_text("Failed")


def test_an_old_session_that_works_again_is_shown_running_and_then_as_the_latest_result(service, tab):
    service.script(agent=[working := Hold(Act())])
    old, _newer = service.session(), service.session()
    tab.open(service)
    old.send("Work on.")
    expect(tab.row("Running", old)).to_contain_text("Working")
    working.release()
    expect(tab.region("Results").get_by_role("listitem").first).to_contain_text("Work on.")


def test_folders_of_one_name_are_told_apart_and_filtered_by(service, tab):
    root = service.folder({f"{client}/src/api/a": "" for client in ("acme", "globex")})
    acme, globex = (service.session(folder=root / client / "src/api") for client in ("acme", "globex"))
    tab.open(service)
    expect(tab.row("Results", acme)).to_contain_text("acme/src/api")
    tab.field("Folder").select_option(label="globex/src/api")
    expect(tab.page.get_by_role("listitem")).to_have_count(1)
    expect(tab.row("Results", globex)).to_be_visible()


def test_a_search_is_still_there_after_going_back(service, tab):
    session = service.session()
    session.run("Port the ledger to Zig.")
    service.session()
    tab.open(service)
    tab.field("Search").press_sequentially("zig LEDGER")
    expect(tab.page.get_by_role("listitem")).to_have_count(1)
    tab.row("Results", session).click()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Port the ledger to Zig.")
    tab.page.go_back()
    expect(tab.field("Search")).to_have_value("zig LEDGER")
    expect(tab.page.get_by_role("listitem")).to_have_count(1)


def test_going_back_returns_to_the_row_that_was_opened(service, tab):
    folder = service.folder()
    oldest, *_ = (service.session(folder=folder) for _ in range(27))
    tab.open(service)
    tab.region("Results").get_by_role("button", name="Show more").click()
    row = tab.row("Results", oldest).get_by_role("link")
    row.click()
    expect(tab.field("Reply")).to_be_visible()
    tab.page.go_back()
    expect(row).to_be_in_viewport()
    expect(row).to_be_focused()


def test_signing_out_signs_every_tab_out(service, tab):
    others = [tab.page.context.new_page() for _ in range(2)]
    for page in (tab.page, *others):
        page.goto(fixtures.link_to(service))
        expect(page.get_by_role("heading", name="Results")).to_be_visible()
    awake, away = others
    away.goto("about:blank")
    tab.button("Sign out").click()
    away.go_back()
    for page in (awake, away):
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_link_with_an_old_token_leaves_the_good_one(service, tab):
    tab.tolerate("401", "WebSocket connection")
    session = service.session()
    session.run("Still signed in.")
    tab.open(service)
    expect(tab.region("Results")).to_be_visible()
    tab.page.goto(f"{service.url}/#token=an-old-token&session={session.id}")
    expect(tab.page).to_have_title(re.compile("Still signed in"))
    tab.page.reload()
    expect(tab.page).to_have_title(re.compile("Still signed in"))
