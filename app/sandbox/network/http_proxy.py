"""The gate as an HTTP proxy, for programs that are told to use one."""

from contextlib import suppress
from urllib.parse import urlsplit

import h11

from app.core.hosts import Host, parse_host
from app.sandbox.network.gate import Gate, Refused
from app.sandbox.network.streams import CHUNK, Stream, copy, join

_NOT_PASSED_ON = (
    b"host",
    b"connection",
    b"keep-alive",
    b"proxy-connection",
    b"proxy-authorization",
    b"expect",
)


async def serve_proxy(gate: Gate, inside: Stream) -> None:
    """One request to a connection, so that none can follow an allowed one unchecked."""
    reading = h11.Connection(h11.SERVER)
    try:
        request = await _next(reading, inside)
        if not isinstance(request, h11.Request):
            return None
        if request.method == b"CONNECT":
            outside = await gate.connect(*_destination(request.target.decode(), 443))
        else:
            outside, request = await _open_for(gate, request)
    except Refused as refusal:
        return _answer(inside, 403, str(refusal))
    except (ValueError, h11.ProtocolError) as error:
        return _answer(inside, 400, f"The sandbox's proxy cannot read the request: {error}")
    except OSError as error:
        return _answer(inside, 502, f"The sandbox's proxy cannot connect: {error}")
    if request.method == b"CONNECT":
        inside.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        outside.writer.write(reading.trailing_data[0])
        return await join(inside, outside)
    try:
        with suppress(h11.ProtocolError):
            await _send(request, reading, inside, outside)
            await copy(outside, inside)
    finally:
        outside.writer.transport.abort()


async def _next(reading: h11.Connection, inside: Stream) -> object:
    while (event := reading.next_event()) is h11.NEED_DATA:
        reading.receive_data(await inside.reader.read(CHUNK))
    return event


def _destination(authority: str, usual_port: int) -> tuple[str, int]:
    host = parse_host(authority)
    if host.is_wildcard:
        raise ValueError(f"{authority!r} is not one host")
    return host.name, host.port or usual_port


async def _open_for(gate: Gate, request: h11.Request) -> tuple[Stream, h11.Request]:
    """Where a plain request goes, and what it is there. Its URL is made anew from what was checked."""
    url = urlsplit(request.target.decode())
    if url.scheme != "http":
        raise ValueError("it takes CONNECT, or an http:// URL")
    authority = url.netloc.rpartition("@")[2]
    name, port = _destination(authority, 80)
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = [each for each in request.headers.raw_items() if each[0].lower() not in _NOT_PASSED_ON]
    headers = [(b"Host", authority.strip().encode()), *headers, (b"Connection", b"close")]
    proxy = gate.upstream.proxy_for(name, port, plain_http=True)
    if proxy and proxy.speaks_http:  # many refuse a tunnel to a port other than 443
        target = f"http://{Host(name, None if port == 80 else port)}{target}"
        headers += proxy.login_headers
        await gate.admit(name, port, proxied=True)
        outside = await proxy.connect()
    else:
        outside = await gate.connect(name, port, plain_http=True)
    return outside, h11.Request(method=request.method, target=target, headers=headers)


async def _send(request: h11.Request, reading: h11.Connection, inside: Stream, outside: Stream) -> None:
    if reading.they_are_waiting_for_100_continue:
        inside.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    writing = h11.Connection(h11.CLIENT)
    outside.writer.write(writing.send(request))
    while isinstance(event := await _next(reading, inside), h11.Data):
        outside.writer.write(writing.send(event))
        await outside.writer.drain()
    outside.writer.write(writing.send(h11.EndOfMessage()))


def _answer(inside: Stream, status: int, text: str) -> None:
    """The text is also the status line's, since that is all that most clients show of a refused tunnel."""
    line = " ".join(text.split()).encode("ascii", "replace")
    head = b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
    inside.writer.write(head % (status, line, len(line) + 1) + line + b"\n")
