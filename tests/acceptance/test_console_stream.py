"""The console when connections, frames and sessions go missing, and when there is a lot to show."""

from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.scripts import Act, Hold

browser, tab = fixtures.browser, fixtures.tab


def test_a_killed_web_process_costs_no_frame_and_what_redis_lost_is_shown_as_a_gap(service, tab):
    tab.tolerate("net::ERR_", "WebSocket connection", "503")
    unseen, cut_off = Hold(Act(say="Two.")), Hold(Act())
    service.script(
        agent=[Act(say="One."), unseen, Act(say="Three."), cut_off],
        reviewer=["PROMPT\nGo on.", "ALL_CLEAR"],
    )
    session = service.session()
    session.send()
    tab.open(service, session)
    said = tab.page.locator(".said")
    expect(said).to_have_text(["One."])

    (web,) = service.processes("web")
    for process in (web, *web.children()):
        process.kill()
    unseen.release()
    expect(tab.page.locator("#connection")).to_have_text("Reconnecting…")
    tab.field("Reply").fill("Typed while away.")
    expect(tab.page.locator(".ending")).to_contain_text("Done")
    expect(tab.page.locator("#connection")).to_be_empty()
    tab.button("Send").click()
    expect(said).to_have_text(["One.", "Two.", "Three."])
    expect(tab.page.locator(".ending")).to_have_count(2)

    session.send("Be cut off.")
    cut_off.reached()
    service.redis().flushall()
    expect(tab.region("Why you are needed")).to_contain_text("Redis lost its data")
    tab.page.reload()
    expect(tab.region("Timeline")).to_contain_text("Part of the timeline is lost")
    expect(tab.page.locator(".turn").last).to_contain_text("Be cut off.")


def test_a_session_that_is_deleted_while_open_says_so(service, tab):
    tab.tolerate("404")
    session = service.session()
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(".ending")).to_be_visible()
    service.call("DELETE", session.path)
    expect(tab.page.get_by_role("heading", name="This session was deleted.")).to_be_visible()


def test_long_output_and_long_diffs_are_drawn_a_part_at_a_time(service, tab):
    text = "Start. " + "word " * 16_000 + "End."
    service.script(agent=[Act(say=text, shell="seq 700 > numbers")])
    session = service.session()
    session.run()
    tab.open(service, session)
    expect(tab.page.locator(".ending")).to_be_in_viewport()
    expect(tab.region("Timeline")).not_to_contain_text("Start.")
    tab.button("Show earlier steps").click()
    expect(tab.region("Timeline")).to_contain_text("Start.")

    tab.link("Changes").click()
    tab.button("Show more lines (201 left)").click()
    expect(tab.page.locator(".line.added")).to_have_count(700)
    expect(tab.page.locator(".line").last).to_have_attribute("data-after", "700")


def test_the_timeline_follows_new_output_until_the_reader_scrolls_up(service, tab):
    service.script(agent=[Act(say="A line.\n" * 60)])
    session = service.session(autopilot=False)
    tab.open(service, session)
    endings = tab.page.locator(".ending")
    session.run()
    expect(endings.first).to_be_in_viewport()

    tab.region("Timeline").evaluate("(timeline) => timeline.scrollTo(0, 0)")
    session.run()
    expect(endings).to_have_count(2)
    expect(tab.page.get_by_role("heading", name="Turn 1")).to_be_in_viewport()
    tab.button("Jump to the latest").click()
    expect(endings.last).to_be_in_viewport()
