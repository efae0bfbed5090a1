"""Many sessions, many listeners and long streams, with the stand-in agent."""

import asyncio
import json
import time

from tests.benchmarks.load import Line, closed_loop, megabytes, percentile, spread, until
from tests.benchmarks.systems import ours


def part(service, name):
    return [process.pid for process in service.processes(name)]


async def make_sessions(service, count, **env):
    lines = [Line(service.port) for _ in range(8)]

    async def share(index):
        return [
            await lines[index].session(service.root / f"s{n}", **env) for n in range(index, count, len(lines))
        ]

    return list(zip(lines, await asyncio.gather(*map(share, range(len(lines)))), strict=True))


def afresh(postgres, repeats, measure):
    """Each of the measure's results, as a series over new services."""
    runs = []
    for _ in range(repeats):
        with ours(postgres) as service:
            runs.append(asyncio.run(measure(service)))
    return zip(*runs, strict=True)


def in_flight(postgres, repeats):
    async def burst(service):
        shares = await make_sessions(service, 1000, STEP_S=1)

        async def send_all(line, sessions):
            for session in sessions:
                await line.send(session)

        async def hear_all(socket):
            for _ in range(1000):
                await until(socket, "turn_finished")

        async with Line(service.port).listen("/ws") as socket:
            started = time.perf_counter()
            await asyncio.gather(hear_all(socket), *(send_all(*share) for share in shares))
            return time.perf_counter() - started, megabytes(*part(service, "worker"))

    seconds, memory = afresh(postgres, repeats, burst)
    yield "1,000 sessions in flight", f"{spread(seconds)} s; workers {spread(memory, 0)} MB"


def fan_out(postgres, repeats):
    frames_each = 10

    async def stream(service):
        shares = await make_sessions(service, 200, STREAM=f"{frames_each} 1", FIXES=0)
        sessions, line, delays = [each for _, own in shares for each in own], Line(service.port), []

        async def hear(socket):
            for _ in range(frames_each):
                while '"tool_result"' not in (frame := await socket.recv()):
                    pass
                delays.append(time.time() - float(json.loads(frame)["data"]["id"]))

        sockets = [await line.listen(f"{session}/ws") for session in sessions for _ in range(10)]
        hearing = asyncio.gather(*map(hear, sockets))
        started = time.perf_counter()
        for number, session in enumerate(sessions):  # spread over one second
            await asyncio.sleep(started + number / len(sessions) - time.perf_counter())
            await line.send(session)
        await hearing
        return percentile(delays, 0.99) * 1000, megabytes(*part(service, "web"))

    delays, memory = afresh(postgres, repeats, stream)
    yield "2,000 listeners", f"p99 {spread(delays, 0)} ms; web {spread(memory, 0)} MB"


def replay(postgres, repeats):
    async def replays(service):
        line = Line(service.port)
        session = await line.session(service.root / "long", STREAM="100000 0", FIXES=0)
        await line.call("GET", f"/turns/{(await line.send(session))['id']}?wait=120")
        rates, memory = [], [megabytes(*part(service, "web"))]
        for _ in range(repeats):
            started = time.perf_counter()
            async with line.listen(f"{session}/ws") as socket:
                await until(socket, "turn_finished")
                rates.append(100_000 / (time.perf_counter() - started))
            memory.append(megabytes(*part(service, "web")))
        return f"{spread(rates, 0)} a second; web {memory[0]:.0f} MB before, at most {max(memory):.0f} after"

    with ours(postgres) as service:
        yield "Replay of 100,000 frames", asyncio.run(replays(service))


def endurance(postgres, _repeats):
    with ours(postgres) as service:
        samples = []
        for _ in range(5):
            asyncio.run(closed_loop([service.port], service.root, 16, 250))
            samples.append(
                {name: megabytes(*part(service, name)) for name in ("web", "worker", "flower", "redis")}
            )
    for name in samples[0]:
        yield (
            f"MB after each 4,000 of 20,000 turns, {name}",
            ", ".join(f"{each[name]:.0f}" for each in samples),
        )
