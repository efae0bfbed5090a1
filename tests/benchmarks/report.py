"""The report of a short goal and of a long one: through REST, the command line and the console."""

import statistics
import subprocess

from tests.benchmarks.real_work import REAL, seconds_of
from tests.benchmarks.systems import ours
from tests.support.browser import Tab, chromium
from tests.support.scripts import NOT_YET, Act
from tests.support.service import AUTOPILOT

TURNS = (2, 200)
SAMPLES_A_REPEAT = 3
WHEN_SHOWN = """
window.shown = new Promise((done) => new MutationObserver(() => {
  if (document.querySelector(".report")?.textContent.includes("Spend"))
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
}).observe(document, { childList: true, subtree: true }));
"""


def report(_postgres, repeats):
    with ours(None, **REAL) as service, chromium() as browser:
        service.script(agent=[Act(shell="seq 20 > file-$(ls | wc -l).txt")], judge=[NOT_YET])
        sessions = [service.session(checks=["true"]) for _ in TURNS]
        for session, turns in zip(sessions, TURNS, strict=True):
            service.goal_at_rest(session.goal(turn_budget=turns), timeout=900)

        def rest(session):
            return seconds_of(lambda: service.get(f"{session.path}/report")) * 1000

        def command_line(session):
            argv = [AUTOPILOT, "report", session.id]
            run = {"env": service.environ, "check": True, "capture_output": True}
            return seconds_of(lambda: subprocess.run(argv, **run)) * 1000

        def console(session):
            with Tab(browser) as tab:
                tab.page.add_init_script(WHEN_SHOWN)
                tab.open(service, session, view=None)
                return tab.page.evaluate("shown")

        for load in (rest, command_line, console):
            _warm_up, *pairs = [tuple(map(load, sessions)) for _ in range(1 + repeats * SAMPLES_A_REPEAT)]
            short, long = map(statistics.median, zip(*pairs, strict=True))
            yield f"report by {load.__name__}", f"{short:.1f} ms for 2 turns, {long:.1f} ms for 200"
