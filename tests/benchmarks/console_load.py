"""The console in Chromium with a very long session and the largest diff, from the real service.

python -m tests.benchmarks.console_load [--frames N] [--repeats N]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.conftest import running
from tests.support.browser import Tab, chromium
from tests.support.scripts import Act

# An ACP agent that emits as many frames as its prompt says: text, a tool call and its result, in turn.
CHATTY_AGENT = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def update(kind, **rest):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **rest}})
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "session/prompt":
        for step in range(int(message["params"]["prompt"][0]["text"].split()[0]) // 3):
            text = {"type": "text", "text": f"Step {step}: reading `module.py` to see **what** it does."}
            update("agent_message_chunk", content=text)
            update("tool_call", toolCallId=str(step), title=f"cat module_{step}.py", status="in_progress")
            content = [{"type": "content", "content": {"type": "text", "text": "a line of output " * 12}}]
            update("tool_call_update", toolCallId=str(step), status="completed", content=content)
    hello = {"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}}
    results = {"initialize": hello, "session/new": {"sessionId": "s"}, "session/resume": {}}
    if "id" in message:
        send(id=message["id"], result=results.get(message["method"], {"stopReason": "end_turn"}))
"""
WATCH_STALLS = """
window.longestStall = 0;
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) longestStall = Math.max(longestStall, task.duration);
}).observe({ type: "longtask" });
"""
NEXT_PAINT = "new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))"
LINE = "a line of source code, about as long as most are, number"
DIFFS = {
    "in one file": f"seq -f '{LINE} %06g' 255000 > all.txt",
    "in 2,000 files": f"seq -f '{LINE} %06g' 250000 | split -l 125 -a 3 - part-",
}


def seconds(tab, action):
    started = time.perf_counter()
    action()
    tab.page.evaluate(NEXT_PAINT)
    return time.perf_counter() - started


def measure(browser, show, use):
    with Tab(browser) as tab:
        tab.page.add_init_script(WATCH_STALLS)
        tab.page.set_default_timeout(300_000)
        shown, used = seconds(tab, lambda: show(tab)), seconds(tab, lambda: use(tab))
        return (
            shown,
            used * 1000,
            *tab.page.evaluate("[longestStall, document.querySelectorAll('*').length]"),
        )


def report(name, samples):
    shown, used, stall, elements = (statistics.median(column) for column in zip(*samples, strict=True))
    print(
        f"{name}: shown in {shown:.1f} s, next input {used:.0f} ms, "
        f"longest stall {stall:.0f} ms (0 is under 50), {elements:,.0f} elements",
        flush=True,
    )


def type_a_key(tab):
    tab.field("Reply").press("a")


def long_session(service, browser, frames, turns, repeats):
    session = service.session(agent="chatty", autopilot=False)

    def replay(tab):
        tab.open(service, session)
        tab.page.wait_for_selector(f".turn:has(h2:text-is('Turn {turns}')) .ending", state="attached")

    def follow_live(tab):
        for _ in range(turns):
            session.send(str(frames // turns))
        replay(tab)

    live = measure(browser, follow_live, type_a_key)
    assert {turn["outcome"] for turn in session.turns()} == {"unreviewed"}, session.turns()[-1]["reason"]
    name = f"{len(session.frames()):,} frames in {turns} turn(s)"
    report(f"{name}, live at the agent's pace", [live])
    report(f"{name}, opened afterwards", [measure(browser, replay, type_a_key) for _ in range(repeats)])


def large_diff(service, browser, name, repeats):
    service.script(agent=[Act(shell=DIFFS[name])])
    session = service.session(autopilot=False)
    session.run()
    started = time.perf_counter()
    size = len(service.get(f"{session.path}/diff")) / 2**20
    served = time.perf_counter() - started

    def show(tab):
        tab.open(service, session)
        tab.link("Changes").click()
        tab.page.wait_for_selector(".file")

    def unfold(tab):
        tab.page.locator(".file:not([open]) > summary").first.dispatch_event("click")
        tab.page.wait_for_selector(".line", state="attached")

    samples = [measure(browser, show, unfold) for _ in range(repeats)]
    report(f"{size:.1f} MiB {name} (the service alone takes {served:.1f} s)", samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    command = [str(Path(sys.executable).resolve()), "-I", "-S", "-c", CHATTY_AGENT]
    tables = f"[agents.chatty]\ncommand = {json.dumps(command)}\n"
    with (
        tempfile.TemporaryDirectory() as root,
        running(Path(root), tables=tables) as service,
        chromium() as browser,
    ):
        for turns in (1, 50):
            long_session(service, browser, options.frames, turns, options.repeats)
        for name in DIFFS:
            large_diff(service, browser, name, options.repeats)


if __name__ == "__main__":
    main()
