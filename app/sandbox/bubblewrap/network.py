"""A network of the sandbox's own, in which the gate answers for every host.

Programs need no proxy settings: they look a name up, get a stand-in address, and connect to the gate there.
"""

import asyncio
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from app.core.hosts import LOCALHOST, Host, plain_name
from app.processes.tree import Helper
from app.sandbox.bubblewrap import dns
from app.sandbox.bubblewrap.addresses import ANYWHERE, STAND_INS, Addresses
from app.sandbox.network.gate import Gate
from app.sandbox.network.local import loopback_in_use
from app.sandbox.network.serving import serving
from app.sandbox.network.streams import Stream
from app.sandbox.policy import Policy
lazy from app.sandbox.network.http_proxy import serve_proxy

_RESOLVER_SETTINGS = Path(__file__).with_name("resolv.conf")
_SOCKETS = Path(__file__).with_name("sockets.py").read_text()
_OWN_ADDRESS = str(STAND_INS[1])


@dataclass(frozen=True)
class OwnNetwork:
    options: Sequence[str] = ()  # bubblewrap's
    inherited: Sequence[int] = ()
    helper: Helper | None = None


@contextmanager
def own_network(policy: Policy) -> Iterator[OwnNetwork]:
    """Bubblewrap holds the program back until the helper has opened the gate's sockets."""
    if (gate := policy.gate) is None:
        yield OwnNetwork()
        return
    policy.substitute(Path("/etc/resolv.conf"), _RESOLVER_SETTINGS)
    addresses = Addresses()
    places = addresses.places(gate.listed | gate.upstream.hosts)
    with ExitStack() as stack:
        (info, informing), (waiting, go) = os.pipe(), os.pipe()
        for descriptor in (info, informing, waiting, go):
            stack.callback(os.close, descriptor)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        stack.enter_context(serving(_Entrances(gate, addresses, ours).serve))
        own = [info, go, theirs.fileno()]
        helper = Helper("The sandbox's network gate", _SOCKETS, [*own, _OWN_ADDRESS, sorted(places)], own)
        options = ["--unshare-net", "--info-fd", str(informing), "--block-fd", str(waiting)]
        yield OwnNetwork(options, [informing, waiting], helper)


class _Entrances:
    """Serves the sockets that come over `channel`."""

    def __init__(self, gate: Gate, addresses: Addresses, channel: socket.socket) -> None:
        self._gate, self._addresses, self._channel = gate, addresses, channel
        self._sockets: list[socket.socket] = []
        self._spares: list[socket.socket] = []
        self._places: set[tuple[str, int]] = set()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        self._channel.setblocking(False)
        loop.add_reader(self._channel, self._adopt)
        try:
            await asyncio.Future()
        finally:
            self._adopt()
            loop.remove_reader(self._channel)
            for each in self._sockets:
                if each.type == socket.SOCK_RAW:
                    self._note_closed_ports(each)  # a program that is refused may exit at once
                loop.remove_reader(each)
                each.close()

    def _adopt(self) -> None:
        loop = asyncio.get_running_loop()
        with suppress(BlockingIOError):
            for descriptor in socket.recv_fds(self._channel, 1, 253)[1]:
                self._sockets.append(opened := socket.socket(fileno=descriptor))
                opened.set_inheritable(False)
                opened.setblocking(False)
                if opened.type == socket.SOCK_RAW:
                    loop.add_reader(opened, self._note_closed_ports, opened)
                elif opened.type == socket.SOCK_DGRAM:
                    loop.add_reader(opened, self._take_query, opened)
                elif opened.getsockname()[1]:
                    self._listen(opened)
                else:
                    self._spares.append(opened)

    def _listen(self, listener: socket.socket) -> None:
        self._places.add(listener.getsockname()[:2])
        self._gate.listen(listener, self._carry)

    async def _carry(self, inside: Stream) -> None:
        address, port = inside.writer.get_extra_info("sockname")[:2]
        gate, names = self._gate, self._addresses.names_at(address)
        if proxies := gate.upstream.hosts.intersection(Host(name, port) for name in names):
            return await serve_proxy(gate.as_proxy_at(proxies.pop()), inside)
        name = next((each for each in names if gate.is_listed(each, port)), names[0])
        if gate.is_listed(name, port) or _is_outside(address, port):
            return await gate.carry(inside, name, port)
        raise ConnectionRefusedError

    def _take_query(self, server: socket.socket) -> None:
        async def reply(query: bytes, asker: tuple[str, int]) -> None:
            with suppress(OSError):
                if answer := await dns.answer(query, self._address_of):
                    server.sendto(answer, asker)

        with suppress(OSError):
            query, asker = server.recvfrom(512)
            self._gate.start(reply(query, asker))

    async def _address_of(self, asked: str) -> str | None:
        with suppress(ValueError):
            name, gate = plain_name(asked), self._gate
            if name == LOCALHOST or any(name == each.name for each in gate.upstream.hosts):
                return self._addresses.of(name)
            if name.endswith(".invalid") or Host(name).is_wildcard:
                return None
            if name == socket.gethostname().lower() and not gate.is_listed(name, None):
                return _OWN_ADDRESS
            if ports := await gate.open_ports(name):
                self._listen_at(self._addresses.of(name), ports)
                return self._addresses.of(name)
            gate.refuse(name, None)
        return None

    def _listen_at(self, address: str, ports: set[int]) -> None:
        for port in ports:
            if self._spares and self._places.isdisjoint([(address, port), (ANYWHERE, port)]):
                with suppress(OSError):
                    self._spares[-1].bind((address, port))
                    self._listen(self._spares.pop())

    def _note_closed_ports(self, watcher: socket.socket) -> None:
        """The kernel refuses a port where nothing listens. Each packet is one such refusal."""
        with suppress(OSError):
            for _ in range(1000):
                packet, (address, _) = watcher.recvfrom(64)
                segment = packet[(packet[0] & 15) * 4 :]
                port, names = int.from_bytes(segment[:2]), self._addresses.names_at(address)
                if not any(self._gate.is_listed(name, port) for name in names) and _is_outside(address, port):
                    self._gate.refuse(names[0], port)


def _is_outside(address: str, port: int) -> bool:
    """False if the program was only looking for a server of its own."""
    if plain_name(address) == LOCALHOST:
        return any(loopback_in_use(port))
    return address != _OWN_ADDRESS and not address.startswith("127.")
