"""What a person does in the console, in a real browser."""

import re
import subprocess
from urllib.parse import unquote

from playwright.sync_api import expect

from tests.support import browser as fixtures
from tests.support.browser import PHONE, Tab
from tests.support.scripts import MET, Act, Hold
from tests.support.service import TOKEN

browser, tab = fixtures.browser, fixtures.tab

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> [a](javascript:window.ran=1)"


def test_the_token_leaves_the_address_and_a_wrong_one_is_named_at_its_field(service, tab):
    tab.tolerate("401")
    session = service.session()
    tab.open(service, session)
    expect(tab.page).to_have_url(f"{service.url}/#session={session.id}&view=timeline")
    tab.link("Autopilot").click()
    tab.button("Sign out").click()

    tab.field("Token").fill("wrong")
    tab.button("Sign in").click()
    expect(tab.field("Token")).to_have_accessible_description(re.compile("refused"))
    tab.field("Token").fill(TOKEN)
    tab.button("Sign in").click()
    expect(tab.region("Results")).to_be_visible()
    tab.page.go_back()
    assert TOKEN not in tab.page.url

    odd = "a/b= (c),%41"
    protocol = tab.page.evaluate(
        "async (odd) => (await import('/static/js/base/socket.js')).bearer(odd)", odd
    )
    assert re.fullmatch(r"[\w.%]+", protocol)
    assert unquote(protocol) == f"bearer.{odd}"


def test_a_plan_is_drafted_sent_back_and_accepted(service, tab):
    long_plan = "Plan A.\n" + "- A step.\n" * 100
    plans = [Act(drafting=True), Act(plan=long_plan), Act(plan="Plan B.")]
    script = service.script(agent=[*plans, Act(say="Built.")])
    session = service.session(plan_approval="human")
    session.run()
    tab.open(service, session)
    expect(tab.field("Plan first")).to_be_checked()
    tab.field("Reply").fill("Go on.")
    tab.button("Send").click()
    expect(tab.page.locator(".turn").nth(1)).to_contain_text("Asked you")
    expect(tab.region("Pending plan").get_by_text("Plan A.")).to_be_in_viewport()
    expect(tab.field("Plan first")).to_be_checked()

    tab.field("Feedback").fill("Make it smaller.")
    tab.button("Send back").click()
    expect(tab.region("Pending plan")).to_contain_text("Plan B.")
    expect(tab.field("Feedback")).to_be_empty()
    tab.button("Accept plan").click()

    expect(tab.region("Timeline")).to_contain_text("Built.")
    expect(tab.region("Pending plan")).to_be_hidden()
    expect(tab.field("Plan first")).not_to_be_checked()
    assert script.runs[1].plan_mode
    assert "Make it smaller." in script.runs[2].prompt


def test_feedback_on_a_plan_that_someone_else_replaced_or_decided_first_is_kept(service, tab):
    tab.tolerate("409")
    service.script(agent=[Act(plan="Plan A."), Act(plan="Plan B.")])
    session = service.session(plan_approval="human")
    session.run(plan=True)

    def lose_the_race(route):
        session.post("plan/reject", generation=service.get(session.path)["pending_plan"]["generation"])
        route.continue_()

    tab.page.route("**/plan/accept", lose_the_race)
    tab.open(service, session)
    tab.field("Feedback").fill("Mind the cache.")
    held = []  # so that the page never sees the session between the two plans
    tab.page.route(
        f"**/v1{session.path}", lambda route: route.continue_() if held is None else held.append(route)
    )
    session.run(plan=True)
    routes, held = held, None
    for route in routes:
        route.continue_()
    expect(tab.page.locator("#notice")).to_contain_text(re.compile("newer plan.*still in the box"))
    expect(tab.region("Pending plan")).to_contain_text("Plan B.")
    tab.button("Accept plan").click()

    expect(tab.page.locator("#notice")).to_contain_text("already decided")
    expect(tab.field("Reply")).to_have_value("Mind the cache.")
    assert len(session.turns()) == 2


def test_a_question_appears_live_and_is_answered_by_keyboard_on_a_phone(service, browser):
    script = service.script(reviewer=["HUMAN\nWhich port?", "ALL_CLEAR"])
    session = service.session()
    with Tab(browser, **PHONE) as tab:
        tab.open(service)
        card = tab.region("Needs you").locator(f"a[href$='{session.id}']")
        expect(tab.region("Results").locator(f"a[href$='{session.id}']")).to_be_visible()
        session.send("Serve " + "it" * 200)
        expect(card).to_contain_text("Which port?")
        card.press("Enter")
        expect(tab.region("Why you are needed")).to_contain_text("Which port?")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

        tab.field("Reply").press_sequentially("8080")
        tab.page.keyboard.press("Control+Enter")
        expect(tab.page.locator(".turn").nth(1).locator("summary").first).to_contain_text("Done")
        expect(tab.region("Why you are needed")).to_be_hidden()
        expect(tab.field("Reply")).to_be_focused()
    assert script.runs[1].prompt.startswith("8080")


def test_cancel_ends_the_running_turn_and_the_queued_one_and_spares_the_draft(service, tab):
    session = service.session(checks=["true", "sleep 170"])
    turns = [session.send()]
    tab.open(service, session)
    activity = tab.page.locator(".activity")
    expect(activity).to_contain_text(re.compile("sleep 170.*checking · before the work"))
    turns.append(session.send("Then this."))
    expect(tab.page.locator(".queue")).to_contain_text("Then this.")
    expect(activity).to_be_visible()
    tab.field("Reply").fill("Half a thought")
    tab.button("Cancel").click()

    expect(tab.page.locator(".turn > summary .badge")).to_have_text(["Cancelled", "Cancelled"])
    expect(tab.page.locator(".heading .badge")).to_have_text("Cancelled")
    expect(tab.button("Cancel")).to_be_hidden()
    expect(activity).to_be_hidden()
    assert [service.finished(turn)["outcome"] for turn in turns] == ["cancelled", "cancelled"]
    tab.page.reload()
    expect(tab.field("Reply")).to_have_value("Half a thought")


def test_a_setup_a_wait_with_no_known_end_and_usage_that_was_cut_off_are_put_in_words(service, tab):
    tab.page.goto(f"{service.url}/")

    def drawn(view, entry):
        make = f"const view = (await import('/static/js/session/entries.js')).{view}(entry); view.update?.()"
        return tab.page.evaluate(
            f"async (entry) => {{ {make}; return (view.node ?? view).textContent }}", entry
        )

    setup = {"type": "setup_start", "data": {"command": "npm ci"}}
    assert drawn("activityView", setup) == "…npm cisetting up"
    waiting = {"type": "turn_waiting", "until": None, "reason": "The folder is in use."}
    assert drawn("entryView", waiting) == "WaitingThe folder is in use."
    usage = {"tokens": 1200, "cost_usd": 0.00015, "seconds": 3, "incomplete": True}
    ending = {"type": "turn_finished", "turn": {"outcome": "cancelled"}, "usage": usage}
    told = drawn("entryView", ending | {"tampered": ["tests/a.py"]})
    assert re.search(
        r"at least 1.2K tokens · at least \$0.00015.*Protected paths have changed.*tests/a.py", told
    )


def test_a_question_is_dismissed(service, tab):
    service.script(reviewer=["HUMAN\nWhich port?"])
    session = service.session()
    session.run()
    tab.open(service, session)
    tab.button("Dismiss the question").click()
    expect(tab.region("Why you are needed")).to_be_hidden()
    expect(tab.page.locator(".heading .badge")).to_contain_text("Dismissed")


def test_markup_from_an_agent_is_only_ever_text(service, tab):
    act = Act(say=MARKUP, shell="cp page.html '<img src=y>.html'; echo a\u2066b > z\u202ey; cat page.html")
    service.script(agent=[act], reviewer=[f"HUMAN\n{MARKUP}"])
    session = service.session({"page.html": MARKUP})
    session.run(MARKUP)
    injected = tab.page.locator("main :is(script, img, [href^=javascript])")
    tab.open(service, session)
    expect(tab.page.locator(".said")).to_have_text(MARKUP)
    tab.page.locator(".step > summary").click()
    expect(tab.page.locator(".step pre").last).to_have_text(MARKUP)

    tab.link("Changes").click()
    expect(tab.page.locator(".file code")).to_have_text(["<img src=y>.html", r"z\u202ey"])
    expect(tab.page.locator(".file ins")).to_have_text([MARKUP, r"a\u2066b"])
    expect(injected).to_have_count(0)
    tab.link("Autopilot").click()
    expect(tab.region("Needs you")).to_contain_text(MARKUP)
    expect(injected).to_have_count(0)
    assert tab.page.evaluate("window.ran") is None


def test_a_turns_diff_is_shown_and_rolled_back(service, tab):
    service.script(agent=[Act(shell="echo two > a.txt"), Act(shell="echo three > a.txt")])
    session = service.session({"a.txt": "one\n"}, checks=["grep three a.txt"], autopilot=False)
    session.run()
    session.run()
    tab.open(service, session)
    expect(tab.region("Timeline").locator(".check .meta")).to_have_text(
        ["exit 1 · before the work", "exit 1 · after the run", "after the run"]
    )
    expect(tab.region("Checks").get_by_role("img")).to_have_accessible_name("Passes")
    tab.link("1 file changed").last.click()
    expect(tab.page.locator(".file :is(del, ins)")).to_have_text(["two", "three"])
    tab.field("Changes of").select_option(label="The whole session")
    expect(tab.page.locator(".file :is(del, ins)")).to_have_text(["one", "three"])

    tab.page.go_back()
    expect(tab.page.locator(".file del")).to_have_text("two")
    tab.button("Roll back").click()
    tab.confirm("Roll back")
    expect(tab.region("Timeline")).to_contain_text("Rolled back")
    expect(tab.region("Checks").get_by_role("img")).to_have_accessible_name("No result")
    assert (session.folder / "a.txt").read_text() == "two\n"


def test_a_clone_names_its_commit_and_how_to_take_it(service, tab):
    service.script(agent=[Act(shell="touch made")])
    folder = service.folder()
    prepare = "git init -q && git -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m First"
    subprocess.run(prepare, shell=True, check=True, cwd=folder, env=service.environ)
    session = service.session(folder=folder, isolated=True)
    turn = session.run()
    tab.open(service, session)

    expect(tab.region("Timeline")).to_contain_text(f"{turn['commit'][:12]} on {turn['branch']}")
    expect(tab.region("Clone")).to_contain_text(f"autopilot take {session.id[:8]}")


def test_a_new_session_with_a_goal_starts_once_its_problems_are_mended(service, tab):
    tab.tolerate("422")
    service.script(agent=[Act(tokens=0)], judge=[MET])
    folder = service.folder()
    tab.open(service)
    tab.link("New session").click()
    tab.field("Workspace").fill("relative/path")
    tab.field("What should the agent do?").fill("Make it fast.")
    tab.field("Pursue it as a goal").check()
    tab.field("Criteria").fill("It is fast.\nIt is right.")
    tab.field("Turns").fill("5000")
    tab.button("Start").click()
    expect(tab.field("Workspace")).to_have_accessible_description(re.compile("relative path"))
    expect(tab.field("Workspace")).to_be_focused()

    tab.field("Workspace").fill(str(folder))
    tab.page.get_by_text("More options").click()
    tab.field("Setup").fill("npm ci")
    tab.button("Start").click()
    expect(tab.field("Setup")).to_have_accessible_description(re.compile("isolated"))
    tab.field("Setup").clear()
    tab.button("Start").click()
    expect(tab.field("Turns")).to_have_accessible_description(re.compile("max_goal_turns"))
    tab.field("Turns").fill("4")
    tab.button("Start").click()

    expect(tab.region("Goal")).to_contain_text("Satisfied")
    expect(tab.region("Goal").locator(".budget", has_text="Turns")).to_contain_text("1 of 4")
    expect(tab.region("Goal").locator(".budget", has_text="Tokens")).to_contain_text("unknown")
    (session,) = service.items("/sessions", workspace=str(folder))
    (goal,) = service.items("/goals", session_id=session["id"])
    assert (goal["criteria"], goal["turn_budget"]) == (["It is fast.", "It is right."], 4)


def test_a_goal_is_paused_and_abandoned(service, tab):
    service.script(agent=[working := Hold(Act())])
    session = service.session()
    session.goal()
    tab.open(service, session)
    working.reached()
    tab.button("Pause").click()
    expect(tab.region("Goal")).to_contain_text("Paused by the user.")
    tab.button("Abandon").click()
    tab.confirm("Abandon")
    expect(tab.region("Goal")).to_contain_text("Abandoned")
    expect(tab.page.locator(".heading .badge")).to_contain_text("Abandoned")


def test_the_api_reference_renders_under_the_policy_from_the_service_alone(service, tab):
    requested = []
    tab.page.on("request", lambda request: requested.append(request.url))
    tab.page.goto(f"{service.url}/docs")
    expect(tab.page.get_by_text("~/.local/share/autopilot/token")).to_be_visible()
    expect(tab.page.locator(".opblock-tag > a")).to_have_text(
        ["Sessions", "Turns and plans", "Goals", "Service"]
    )
    tab.page.get_by_text("Queue a turn", exact=True).click()
    expect(tab.page.get_by_text("Request body")).to_be_visible()
    assert all(url.startswith((service.url, "data:")) for url in requested)


def test_what_no_snapshot_holds_is_named_in_the_timeline(service, tab):
    service.script()
    session = service.session({"disk.img": ""})
    with (session.folder / "disk.img").open("r+b") as file:
        file.truncate(200 * 2**30)
    session.run()
    tab.open(service, session)
    expect(tab.page.get_by_text("disk.img (too large to keep): read-only for the agent")).to_be_visible()
