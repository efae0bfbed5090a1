"""Every REST call and command, on stores of three sizes."""

import itertools
import statistics
import subprocess

from sqlalchemy import insert

from app.core.frames import TextDelta
from app.core.goal import Goal
from app.core.options import SessionOptions
from app.live.stream import encode
from app.settings import load_settings
from app.store import records, tables
from app.store.database import open_database
from tests.benchmarks.real_work import REAL, seconds_of
from tests.benchmarks.systems import ours
from tests.support.scripts import Act, Hold
from tests.support.service import AUTOPILOT

TURNS_STORED = (0, 10_000, 100_000)
TURNS_A_SESSION, FRAMES_A_TURN, SAMPLES = 100, 10, 15


def add_history(service, sessions):
    """Finished sessions, written straight to the tables."""
    database = open_database(load_settings(service.environ))
    line = '{"seq":1,' + encode(TextDelta("x" * 100), "session", "turn")[1:]

    def row(record):
        return {name: getattr(record, name) for name in record.__slots__}

    with database.engine.execution_options(isolation_level="SERIALIZABLE").begin() as connection:
        for _ in range(sessions):
            session = records.Session(
                records.new_id(), SessionOptions("/old", "scripted", "reviewer"), "/old", "default"
            )
            numbers, done = range(1, TURNS_A_SESSION + 1), {"status": "finished", "outcome": "done"}
            turns = [
                records.Turn(records.new_id(), session.id, each, "user", "x" * 200, **done)
                for each in numbers
            ]
            lines = "\n".join([line] * FRAMES_A_TURN)
            frames = [
                {"session_id": session.id, "last_seq": each * FRAMES_A_TURN, "lines": lines}
                for each in numbers
            ]
            connection.execute(insert(tables.sessions), row(session))
            connection.execute(
                insert(tables.goals), row(Goal(records.new_id(), session.id, status="satisfied"))
            )
            connection.execute(insert(tables.turns), list(map(row, turns)))
            connection.execute(insert(tables.frames), frames)
    database.engine.dispose()


def time_calls(service):
    service.script(agent=[Act(shell="seq 100 > made.txt")])
    session = service.session(metadata={"team": "a"})
    goal, turn = session.pursue(), session.turns()[0]
    service.script(agent=[held := Hold(Act())])
    busy = service.session()
    live_goal = f"/goals/{busy.goal()['id']}"
    held.reached()
    spare, undo = [], [turn]

    def command(*words):
        return lambda: subprocess.run(
            [AUTOPILOT, *words], env=service.environ, cwd=session.folder, check=True, capture_output=True
        )

    reads = [
        "/sessions?limit=1",
        "/sessions",
        "/sessions?status=needs_human",
        "/sessions?metadata=team=a&limit=1",
    ]
    reads += ["/sessions/ID", "/sessions/ID/turns", "/sessions/ID/frames", "/sessions/ID/diff", "/turns/TURN"]
    reads += ["/goals?limit=1", "/goals", "/goals/GOAL", "/goals/GOAL/advances"]
    ids = {"ID": session.id, "TURN": turn["id"], "GOAL": goal["id"]}
    paths = {path: "/".join(ids.get(part, part) for part in path.split("/")) for path in reads}
    calls = {
        f"GET {name}": lambda path=path: service.http.get(f"/v1{path}").raise_for_status()
        for name, path in paths.items()
    }
    calls |= {
        "GET /metrics": lambda: service.http.get("/metrics").raise_for_status(),
        "GET /readyz": lambda: service.http.get("/readyz").raise_for_status(),
        "POST /sessions": lambda: spare.append(service.session(folder=session.folder)),
        "DELETE /sessions/ID": lambda: service.call("DELETE", spare.pop().path),
        "PATCH /sessions/ID": lambda: service.call("PATCH", session.path, {"max_rounds": 4}),
        "POST /sessions/ID/turns": busy.send,
        "PATCH /goals/ID": lambda: service.call("PATCH", live_goal, {"turn_budget": 20}),
        "POST /goals/ID/pause and resume": lambda: [
            service.post(f"{live_goal}/{each}") for each in ("pause", "resume")
        ],
        **{f"autopilot {word}": command(word) for word in ("--help", "ls", "show", "diff")},
        "POST /sessions/ID/rollback": lambda: undo.append(session.post("rollback", turn_id=undo[-1]["id"])),
        "POST /sessions/ID/cancel": lambda: busy.post("cancel"),
    }
    return {
        name: statistics.median(seconds_of(call) for _ in range(SAMPLES)) * 1000
        for name, call in calls.items()
    }


def every_call(postgres, _repeats):
    for database, server in (("SQLite", None), ("PostgreSQL", postgres)):
        with ours(server, **REAL) as service:
            results = []
            for stored, wanted in itertools.pairwise((0, *TURNS_STORED)):
                add_history(service, (wanted - stored) // TURNS_A_SESSION)
                results.append(time_calls(service))
        for name in results[0]:
            yield (
                f"{database}, {name}, ms at {TURNS_STORED} turns",
                ", ".join(f"{each[name]:.1f}" for each in results),
            )
