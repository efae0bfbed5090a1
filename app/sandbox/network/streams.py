"""Connections, and carrying bytes between two of them."""

import asyncio
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

CHUNK = 256 * 1024


class Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def reset(self) -> None:
        """End it so that the other side sees a failure, and not the end of the data."""
        with suppress(OSError):
            linger = struct.pack("ii", 1, 0)
            self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()

    async def close(self) -> None:
        """Once all that was written has been sent."""
        self.writer.close()
        await self.writer.wait_closed()


async def copy(source: Stream, target: Stream) -> None:
    while chunk := await source.reader.read(CHUNK):
        target.writer.write(chunk)
        await target.writer.drain()


async def join(inside: Stream, outside: Stream) -> None:
    """Until both sides have no more to say. One that has finished may still be listening."""

    async def pass_on(source: Stream, target: Stream) -> None:
        # What a side said before it failed is still delivered: a server may reply, and then reset.
        with suppress(OSError):
            await copy(source, target)
            if target.writer.can_write_eof():
                target.writer.write_eof()
            return
        target.writer.close()

    try:
        await asyncio.gather(pass_on(inside, outside), pass_on(outside, inside))
        await outside.close()
    finally:
        outside.writer.transport.abort()
