"""Answers a sandbox's DNS queries by itself. None is passed on, so none can carry anything out."""

import socket
import struct
from collections.abc import Awaitable, Callable

_HEADER = struct.Struct("!HHHHHH")
_A, _AAAA = 1, 28
_REPLY, _NO_SUCH_NAME = 0x8580, 3
_FIRST_QUESTION, _INTERNET, _TTL_S = 0xC00C, 1, 3600


async def answer(query: bytes, address_of: Callable[[str], Awaitable[str | None]]) -> bytes | None:
    """`address_of` gives a name's IPv4 address, or None if it has none. No reply to what is no query."""
    try:
        labels, at = [], _HEADER.size
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode("ascii"))
            at += 1 + size
        kind, _ = struct.unpack_from("!HH", query, at + 1)
    except IndexError, ValueError, struct.error:
        return None
    address = await address_of(".".join(labels)) if kind in (_A, _AAAA) else ""
    record = b""
    if address and kind == _A:
        record = struct.pack("!HHHIH", _FIRST_QUESTION, _A, _INTERNET, _TTL_S, 4) + socket.inet_aton(address)
    flags = _REPLY | (_NO_SUCH_NAME if address is None else 0)
    header = _HEADER.pack(int.from_bytes(query[:2]), flags, 1, bool(record), 0, 0)
    return header + query[_HEADER.size : at + 5] + record
