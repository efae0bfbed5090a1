"""Throughput, latency and CPU against the peers, in alternating runs."""

import asyncio
import statistics
import time
from collections import defaultdict

from tests.benchmarks.load import closed_loop, cpu_seconds, spread
from tests.benchmarks.systems import contender

SYSTEMS = ("autopilot", "dbos", "dbos-direct", "langgraph")
SESSIONS, TURNS, LONE_TURNS = 16, 40, 100


def one_run(name, postgres):
    with contender(name, postgres) as (ports, pids, root):
        everyone = (*pids, postgres.process.pid)
        asyncio.run(closed_loop(ports, root, SESSIONS, 5))
        alone = asyncio.run(closed_loop(ports, root, 1, LONE_TURNS))
        cpu, started = cpu_seconds(*everyone), time.perf_counter()
        count = len(asyncio.run(closed_loop(ports, root, SESSIONS, TURNS)))
        return {
            "turns a second": count / (time.perf_counter() - started),
            "ms from submit to last frame": statistics.median(alone) * 1000,
            "CPU ms a turn": (cpu_seconds(*everyone) - cpu) / count * 1000,
        }


def peers(postgres, repeats, systems=SYSTEMS):
    results = defaultdict(lambda: defaultdict(list))
    for _ in range(repeats):
        for name in systems:
            for measure, value in one_run(name, postgres).items():
                results[measure][name].append(value)
    for measure, by_system in results.items():
        own = statistics.median(by_system["autopilot"])
        for name, values in by_system.items():
            yield (
                f"{measure}, {name}",
                f"{spread(values)}; ours is {own / statistics.median(values):.2f} times that",
            )
