"""The console's home page in Chromium, with few sessions and with very many."""

import statistics
from contextlib import ExitStack

from sqlalchemy import insert

from app.core.options import SessionOptions
from app.settings import load_settings
from app.store import records, tables
from app.store.database import open_database
from tests.benchmarks.real_work import REAL, seconds_of
from tests.benchmarks.systems import ours
from tests.support.browser import Tab, chromium

FEW, MANY = 30, 10_000
FOLDERS = 200
SAMPLES_A_REPEAT = 3
STATES = (
    {
        "stage": "needs_you",
        "status": "needs_human",
        "attention": "Which port?",
        "attention_cause": "question",
    },
    {"stage": "needs_you", "last_outcome": "error", "failure": "error"},
    *[{"last_outcome": "done"}] * 8,
)
# From the start of the navigation until the rows have been painted.
WHEN_SHOWN = """
window.shown = new Promise((done) => new MutationObserver(() => {
  if (document.querySelector(".finished li"))
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
}).observe(document, { childList: true, subtree: true }));
"""


def add_sessions(service, count):
    """Each with one turn, written straight to the tables."""
    sessions, turns = [], []
    for number in range(count):
        folder, title = f"/code/project-{number % FOLDERS}", f"Mend fault number {number} in the importer."
        options, state = SessionOptions(folder, "scripted", "reviewer"), STATES[number % len(STATES)]
        session = records.Session(records.new_id(), options, folder, "default", title=title, **state)
        sessions.append(session)
        turns.append(records.Turn(records.new_id(), session.id, 1, "user", title * 5, status="finished"))
    database = open_database(load_settings(service.environ))
    with database.engine.execution_options(isolation_level="SERIALIZABLE").begin() as connection:
        for table, rows in ((tables.sessions, sessions), (tables.turns, turns)):
            connection.execute(
                insert(table), [{name: getattr(it, name) for name in it.__slots__} for it in rows]
            )
    database.engine.dispose()


def load_ms(browser, service):
    """The whole load with nothing cached, and its calls to the API alone, one after the other."""
    with Tab(browser) as tab:
        calls = set()
        tab.page.on("request", lambda request: "/v1/" in request.url and calls.add(request.url))
        tab.page.add_init_script(WHEN_SHOWN)
        tab.open(service, view=None)
        shown = tab.page.evaluate("shown")
    return shown, seconds_of(lambda: [service.http.get(url).raise_for_status() for url in calls]) * 1000


def home_page(_postgres, repeats):
    with ExitStack() as stack:
        few, many = (stack.enter_context(ours(None, **REAL)) for _ in range(2))
        browser = stack.enter_context(chromium())
        add_sessions(few, FEW)
        add_sessions(many, MANY)
        samples = range(1 + repeats * SAMPLES_A_REPEAT)
        _warm_up, *pairs = [(load_ms(browser, few), load_ms(browser, many)) for _ in samples]
        search = [seconds_of(lambda: many.get("/sessions", search="nowhere")) * 1000 for _ in samples]
    for index, name in enumerate(("home page", "its calls alone")):
        small, large = (statistics.median(each[index] for each in side) for side in zip(*pairs, strict=True))
        yield f"{name}, {FEW} sessions", f"{small:.0f} ms"
        yield f"{name}, {MANY:,} sessions", f"{large:.0f} ms, {large / small:.2f} times that"
    yield f"a search of {MANY:,} sessions that finds none", f"{statistics.median(search):.0f} ms"
