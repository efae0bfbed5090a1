"""The gate: the one way out of a sandbox. It checks host and port, and resolves names itself."""

import asyncio
import copy
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, Literal, Protocol

from app.core.hosts import LOCALHOST, WEB_PORTS, Blocked, Host, Hosts, as_address
from app.sandbox.network.local import is_private
from app.sandbox.network.streams import Stream, join
from app.sandbox.network.upstream import Upstream

MOST_REPORTED = 20
MOST_TASKS = 512  # connections and lookups at once, which take the worker's descriptors
CONNECT_TIMEOUT_S = 10  # for each of a host's addresses


class Refused(ConnectionError):
    """The message names the host, and the flag that opens it."""


class Registries(Protocol):
    """The package registries. Finding them out can take seconds, so they are asked about one at a time."""

    def named(self) -> Iterable[Host]:
        """Those in the user's own settings. This is quick."""

    def reached(self, host: str, port: int) -> None:
        """The program is let through to this host. If it is an index, its downloads may lie elsewhere."""

    def ports(self, host: str) -> set[int]: ...

    def standing(self, host: str, port: int) -> Literal["named", "learned"] | None: ...


class Gate:
    def __init__(
        self, hosts: Hosts, registries: Registries, upstream: Upstream, on_blocked: Callable[[Blocked], None]
    ) -> None:
        self.upstream, self._hosts, self._registries = upstream, hosts, registries
        self._named = {*hosts.named, *registries.named()}
        self.listed = self._named | set(hosts.public)  # all that is known before the program starts
        self._on_blocked = on_blocked
        self._reported: set[Blocked] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    def as_proxy_at(self, address: Host) -> Gate:
        """The same gate, which goes on through the user's proxy at that address."""
        gate = copy.copy(self)
        gate.upstream = self.upstream.at(address)
        return gate

    def is_listed(self, name: str, port: int | None) -> bool:
        return _covered(self.listed, name, port)

    async def open_ports(self, name: str) -> set[int]:
        """None at all, if the host is refused."""
        ports = {port for each in self.listed if each.covers(name, None) for port in each.ports}
        if ports or _covered(self._hosts.quiet, name, None):
            return ports
        return await asyncio.to_thread(self._registries.ports, name)

    def refuse(self, name: str, port: int | None, private: bool = False) -> Refused:
        """Each host is reported once. A cloud's metadata address is never offered to the user."""
        address = as_address(name)
        blocked = Blocked(Host(name, None if port in WEB_PORTS and name != LOCALHOST else port), private)
        quiet = _covered(self._hosts.quiet, name, port) or (address and address.is_link_local)
        if not quiet and blocked not in self._reported and len(self._reported) < MOST_REPORTED:
            self._reported.add(blocked)
            self._on_blocked(blocked)
        return Refused(blocked.text)

    async def admit(self, name: str, port: int, proxied: bool) -> list[str]:
        """The addresses to try, each of them checked. A proxy needs none. Raises Refused, or OSError."""
        if Host(name, port) in self.upstream.hosts:
            raise Refused("A tunnel to your proxy would lead everywhere.")
        standing = await self._standing(name, port)
        if standing is None:
            raise self.refuse(name, port)
        self._registries.reached(name, port)
        if standing == "named":
            return [] if proxied else await _resolve(name, port)
        try:
            addresses = await _resolve(name, port)
        except socket.gaierror:
            if proxied:  # behind a proxy, only the proxy may know public names
                return []
            raise
        if public := [each for each in addresses if not is_private(each)]:
            return public
        raise self.refuse(name, port, private=True)

    async def _standing(self, name: str, port: int) -> str | None:
        if _covered(self._named, name, port):
            return "named"
        if _covered(self._hosts.public, name, port):
            return "public"
        if _covered(self._hosts.quiet, name, port):
            return None
        return await asyncio.to_thread(self._registries.standing, name, port)

    async def connect(self, name: str, port: int, plain_http: bool = False) -> Stream:
        """Raises Refused, or OSError."""
        proxy = self.upstream.proxy_for(name, port, plain_http)
        addresses = await self.admit(name, port, proxy is not None)
        return await (proxy.tunnel(name, port) if proxy else _connect_to_any(addresses, port))

    async def carry(self, inside: Stream, name: str, port: int) -> None:
        await join(inside, await self.connect(name, port, plain_http=port == 80))

    def listen(self, listener: socket.socket, serve: Callable[[Stream], Awaitable[None]]) -> None:
        """Serve each connection. One that fails is reset."""

        async def attend(connection: socket.socket) -> None:
            with connection, suppress(OSError):
                inside = Stream(*await asyncio.open_connection(sock=connection))
                try:
                    await serve(inside)
                    await inside.close()
                finally:
                    inside.reset()

        def accept() -> None:
            with suppress(OSError):
                connection, _ = listener.accept()
                if not self.start(attend(connection)):
                    connection.close()

        listener.setblocking(False)
        listener.listen(MOST_TASKS)
        asyncio.get_running_loop().add_reader(listener, accept)

    def start(self, work: Coroutine[Any, Any, None]) -> bool:
        """False if the program already asks for too much at once."""
        if len(self._tasks) >= MOST_TASKS:
            work.close()
            return False
        self._tasks.add(task := asyncio.create_task(work, eager_start=True))
        task.add_done_callback(self._tasks.discard)
        return True


def _covered(hosts: Iterable[Host], name: str, port: int | None) -> bool:
    return any(each.covers(name, port) for each in hosts)


async def _resolve(name: str, port: int) -> list[str]:
    if name == LOCALHOST:
        return ["127.0.0.1", "::1"]
    if as_address(name):
        return [name]
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _connect_to_any(addresses: list[str], port: int) -> Stream:
    """IPv4 first: where IPv6 is broken, it hangs."""
    errors = []
    for address in sorted(addresses, key=lambda each: ":" in each):
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                return Stream(*await asyncio.open_connection(address, port))
        except OSError as error:
            errors.append(error)
    raise errors[0]
