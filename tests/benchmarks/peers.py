"""The same turn on DBOS and LangGraph, behind the same server and the same routes as ours.

Run by gunicorn as `tests.benchmarks.peers:create_app("NAME")`. Each runs its steps in the web process, which
spares it a hop, and saves every step to PostgreSQL before the next begins.
"""

import json
import os
import queue
import threading
import uuid
from typing import TypedDict

from flask import Flask, request
from flask_sock import Sock

from tests.support.instant import KILOBYTE

ROUNDS = 3


def frame(kind, **data):
    return json.dumps({"type": kind, "data": data})


def dbos_engine(url, queued):
    from dbos import DBOS

    tuning = {"notification_coalesce_sec": 0.001, "sys_db_pool_size": 20, "log_level": "ERROR"}
    DBOS(config={"name": "bench", "system_database_url": url, "executor_id": str(os.getpid()), **tuning})

    @DBOS.step()
    def step(kind):
        DBOS.write_stream("frames", frame(kind, text=KILOBYTE))
        return KILOBYTE

    @DBOS.workflow()
    def turn(prompt):
        for _ in range(ROUNDS):
            step("run")
            step("review")

    DBOS.launch()
    turns = queued and DBOS.register_queue("turns", polling_interval_sec=0.01)

    def submit(prompt):
        handle = turns.enqueue(turn, prompt) if turns else DBOS.start_workflow(turn, prompt)
        stream = DBOS.read_stream(handle.workflow_id, "frames", polling_interval_sec=0.05)
        # Stopping at the last step's frame spares it the wait for the workflow's end.
        return (next(stream) for _ in range(ROUNDS * 2))

    return submit


def langgraph_engine(url):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import END, START, StateGraph
    from psycopg.rows import dict_row
    from psycopg_pool import ConnectionPool

    class State(TypedDict):
        text: str
        rounds: int

    graph = StateGraph(State)
    graph.add_node("run", lambda state: {"text": KILOBYTE})
    graph.add_node("review", lambda state: {"text": KILOBYTE, "rounds": state["rounds"] + 1})
    graph.add_edge(START, "run")
    graph.add_edge("run", "review")
    graph.add_conditional_edges("review", lambda state: END if state["rounds"] == ROUNDS else "run")
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    saver = PostgresSaver(ConnectionPool(url, min_size=8, kwargs=options, open=True))
    saver.setup()
    compiled = graph.compile(checkpointer=saver)

    def submit(prompt):
        frames = queue.SimpleQueue()

        def run():
            config = {"configurable": {"thread_id": uuid.uuid4().hex}}
            for update in compiled.stream({"text": prompt, "rounds": 0}, config, durability="sync"):
                frames.put(frame("step", **update))
            frames.put(None)

        threading.Thread(target=run).start()
        return iter(frames.get, None)

    return submit


def create_app(name):
    url = os.environ["BENCH_DATABASE_URL"]
    submit = langgraph_engine(url) if name == "langgraph" else dbos_engine(url, queued=name == "dbos")
    app, sessions = Flask(__name__), {}

    @app.get("/readyz")
    def ready():
        return {}

    @app.post("/v1/sessions")
    def create_session():
        sessions[session_id := uuid.uuid4().hex] = queue.SimpleQueue()
        return {"id": session_id}, 201

    @app.post("/v1/sessions/<session_id>/turns")
    def create_turn(session_id):
        sessions[session_id].put(submit(request.get_json()["prompt"]))
        return {"id": uuid.uuid4().hex}, 202

    @Sock(app).route("/v1/sessions/<session_id>/ws")
    def follow(ws, session_id):
        while True:
            for line in sessions[session_id].get():
                ws.send(line)
            ws.send(frame("turn_finished", outcome="done"))

    return app
