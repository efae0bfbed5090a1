"""The console behind a proxy that loses requests and answers: work runs once, and the page knows it."""

import pytest
from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.lossy_proxy import LossyProxy
from tests.support.scripts import Act, Hold
from tests.support.waiting import eventually

browser, tab = fixtures.browser, fixtures.tab

SEND = r"POST .*/turns"
UNANSWERED = "The service did not answer"


@pytest.fixture
def proxy(service, tab):
    tab.tolerate("net::ERR_")
    with LossyProxy(service) as running:
        yield running


def send_in_vain(tab, proxy, session, text, fate="lost"):
    tab.open(proxy, session)
    expect(tab.region("Checks")).to_be_visible()
    tab.field("Reply").fill(text)
    proxy.fail_at(SEND, fate)
    tab.button("Send").click()
    expect(tab.page.get_by_text(UNANSWERED)).to_be_visible()


def prompts(session):
    return [turn["prompt"] for turn in session.turns()]


def test_a_reply_whose_answer_was_lost_leaves_the_box_at_once(service, tab, proxy):
    session = service.session()
    proxy.fates = {SEND: "lost"}
    tab.open(proxy, session)
    tab.field("Reply").fill("Only once.")
    tab.button("Send").click()
    expect(tab.field("Reply")).to_be_empty()
    assert prompts(session) == ["Only once."]


def test_after_a_reload_the_page_sees_that_the_reply_arrived(service, tab, proxy):
    session = service.session()
    send_in_vain(tab, proxy, session, "Only once.")
    tab.page.goto("about:blank")
    proxy.mend()
    tab.page.go_back()
    expect(tab.region("Timeline")).to_contain_text("Only once.")
    expect(tab.field("Reply")).to_be_empty()


def test_a_word_added_to_a_reply_that_had_arrived_is_kept_and_not_sent(service, tab, proxy):
    session = service.session()
    send_in_vain(tab, proxy, session, "Only once.")
    tab.field("Reply").fill("Only once. Please.")
    tab.button("Send").click()
    expect(tab.page.get_by_text(UNANSWERED)).to_be_visible()
    proxy.mend()
    expect(tab.field("Reply")).to_have_value("Please.")
    expect(tab.notice).to_contain_text("has arrived")
    assert prompts(session) == ["Only once."]


def test_a_reply_that_never_arrived_is_sent_as_it_now_reads(service, tab, proxy):
    session = service.session()
    send_in_vain(tab, proxy, session, "Delete it.", fate="refused")
    proxy.mend()
    tab.field("Reply").fill("Don't delete it.")
    tab.button("Send").click()
    expect(tab.field("Reply")).to_be_empty()
    assert prompts(session) == ["Don't delete it."]


def test_a_reply_that_arrives_after_its_retry_does_not_run_too(service, tab, proxy):
    session = service.session()
    send_in_vain(tab, proxy, session, "Go on.", fate="late")
    proxy.mend()
    tab.field("Reply").fill("Go on, please.")
    tab.button("Send").click()
    expect(tab.field("Reply")).to_be_empty()
    proxy.deliver_late()
    assert prompts(session) == ["Go on, please."]


def test_sending_again_once_the_agent_has_begun_to_plan_runs_nothing_more(service, tab, proxy):
    service.script(agent=[Act(drafting=True)])
    session = service.session()
    send_in_vain(tab, proxy, session, "Think first.")
    proxy.fates = {"GET /v1/receipt": "refused"}
    expect(tab.field("Plan first")).to_be_checked()
    with tab.page.expect_request("**/receipt?*"):
        tab.button("Send").click()
    proxy.mend()
    expect(tab.field("Reply")).to_be_empty()
    assert prompts(session) == ["Think first."]


def test_feedback_whose_answer_was_lost_is_not_called_unsent(service, tab, proxy):
    service.script(agent=[Act(plan="Plan A."), revising := Hold(Act(plan="Plan B."))])
    session = service.session(plan_approval="human")
    session.run(plan=True)
    tab.open(proxy, session)
    tab.field("Feedback").fill("Make it smaller.")
    proxy.fail_at(r"POST .*/plan/reject")
    tab.button("Send back").click()
    expect(tab.page.get_by_text(UNANSWERED)).to_be_visible()
    proxy.mend()
    expect(tab.region("Pending plan")).to_be_hidden()
    revising.release()
    expect(tab.region("Pending plan")).to_contain_text("Plan B.")
    for left_empty in (tab.field("Feedback"), tab.field("Reply"), tab.notice):
        expect(left_empty).to_be_empty()


@pytest.mark.parametrize("lost", ["POST /v1/sessions$", SEND])
def test_a_start_whose_answer_was_lost_makes_one_session_with_one_turn(service, tab, proxy, lost):
    folder = str(service.folder())
    tab.open(proxy, view="new")
    tab.field("Workspace").fill(folder)
    tab.field("What should the agent do?").fill("Only once.")
    proxy.fates = {lost: "lost", "GET /v1/receipt": "refused"}
    tab.button("Start").click()
    expect(tab.page.get_by_text(UNANSWERED)).to_be_visible()
    proxy.fates = {"GET /v1/receipt": "refused"}
    tab.page.reload()
    tab.button("Start").click()
    proxy.mend()
    expect(tab.region("Timeline")).to_contain_text("Only once.")
    assert [each["last_turn"] for each in service.items("/sessions", workspace=folder)] == [1]


def test_a_connection_that_dies_silently_times_out(service, tab, proxy):
    session = service.session()
    tab.page.clock.install()
    tab.open(proxy, session)
    tab.field("Reply").fill("Anyone there?")
    expect(tab.region("Checks")).to_be_visible()
    proxy.fail_at(SEND, "silent")
    proxy.sockets_are_dead = True
    tab.button("Send").click()
    eventually(session.turns)
    tab.page.clock.fast_forward(16_000)
    expect(tab.page.get_by_text(UNANSWERED)).to_be_visible()
    proxy.mend()
    expect(tab.field("Reply")).to_be_empty()
    expect(tab.region("Timeline")).to_contain_text("Anyone there?")


def test_dismissing_on_a_stale_page_spares_the_answers_turn(service, tab, proxy):
    tab.tolerate("409")
    service.script(agent=[Act(), answering := Hold(Act())], reviewer=["HUMAN\nWhich port?", "ALL_CLEAR"])
    session = service.session()
    session.run()
    tab.open(proxy, session)
    expect(tab.button("Dismiss the question")).to_be_visible()
    proxy.fates = {"GET /v1/": "refused"}
    answer = session.send("8080")
    tab.button("Dismiss the question").click()
    expect(tab.notice).to_contain_text("nothing was dismissed")
    answering.release()
    assert service.finished(answer)["outcome"] == "done"
