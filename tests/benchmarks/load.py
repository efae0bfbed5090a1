"""A light client that loads any of the systems alike, and the reading of their processes."""

import asyncio
import json
import statistics
import time
from contextlib import suppress

import psutil
from websockets.asyncio.client import connect

from tests.support.instant import KILOBYTE
from tests.support.service import TOKEN


class Line:
    """One kept-alive HTTP connection. An HTTP library would take a large share of the two cores."""

    def __init__(self, port):
        self.port, self._streams = port, None

    async def call(self, method, path, body=None):
        self._streams = reader, writer = self._streams or await asyncio.open_connection(
            "127.0.0.1", self.port
        )
        payload = json.dumps(body or {}).encode()
        head = f"{method} /v1{path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {TOKEN}\r\n"
        writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(payload)}\r\n\r\n".encode()
            + payload
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
        assert head[9:10] == b"2", reply
        return json.loads(reply)

    def listen(self, path):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        url = f"ws://127.0.0.1:{self.port}/v1{path}"
        return connect(
            url, additional_headers=headers, compression=None, proxy=None, open_timeout=60, close_timeout=0.1
        )

    async def session(self, folder, **env):
        folder.mkdir(parents=True, exist_ok=True)
        body = {
            "workspace": str(folder),
            "env": {"FIXES": "2", **{name: str(each) for name, each in env.items()}},
        }
        return f"/sessions/{(await self.call('POST', '/sessions', body))['id']}"

    async def send(self, session):
        return await self.call("POST", f"{session}/turns", {"prompt": KILOBYTE})


async def until(socket, kind, outcome="done"):
    while f'"{kind}"' not in (line := await socket.recv())[:60]:
        pass
    assert kind != "turn_finished" or json.loads(line)["data"]["outcome"] == outcome, line


async def closed_loop(ports, root, sessions, turns):
    """Each session sends its next turn on hearing the last frame of the one before. Returns the latencies."""

    async def one(number):
        line, latencies = Line(ports[number % len(ports)]), []
        session = await line.session(root / f"loop-{number}")
        async with line.listen(f"{session}/ws") as socket:
            for _ in range(turns):
                started = time.perf_counter()
                await line.send(session)
                await until(socket, "turn_finished")
                latencies.append(time.perf_counter() - started)
        return latencies

    return [each for own in await asyncio.gather(*map(one, range(sessions))) for each in own]


def family(*pids):
    return [
        each for pid in pids for each in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))
    ]


def cpu_seconds(*pids):
    total = 0.0
    for process in family(*pids):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def megabytes(*pids):
    """Resident memory, with shared pages counted once."""
    return sum(process.memory_full_info().pss for process in family(*pids)) / 1e6


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def spread(values, digits=1):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"
