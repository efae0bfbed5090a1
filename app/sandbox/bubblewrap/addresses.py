"""Which address a host has inside a sandbox's own network, and where the gate listens for it."""

import os
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Network

from app.core.hosts import LOCALHOST, WEB_PORTS, Host, as_address, plain_name
from app.sandbox.network.local import loopback_in_use

# Reserved for benchmarks, so no real host has one. The first is the sandbox's own.
STAND_INS = IPv4Network("198.18.0.0/15")
ANYWHERE = "0.0.0.0"
_FIRST_OPEN_PORT = 1024  # no sandboxed program can listen below it
_HOSTS_FILE = "/etc/hosts"


class Addresses:
    """An address stands for itself, a name in /etc/hosts keeps its own, and any other gets a stand-in."""

    def __init__(self) -> None:
        self._listed = _hosts_file()
        self._stand_ins: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def of(self, name: str) -> str:
        if name == LOCALHOST:
            return "127.0.0.1"
        if as_address(name) or name in self._listed:
            return self._listed.get(name, name)
        if name not in self._stand_ins:
            if len(self._names) >= STAND_INS.num_addresses // 2:
                raise ValueError("too many names")
            self._stand_ins[name] = address = str(STAND_INS[len(self._names) + 2])
            self._names[address] = name
        return self._stand_ins[name]

    def names_at(self, address: str) -> list[str]:
        """What a program may have meant by it, the likeliest first."""
        if address in self._names:
            return [self._names[address]]
        literal, listed = plain_name(address), [name for name, at in self._listed.items() if at == address]
        return [literal, *listed] if literal == LOCALHOST else [*listed, literal]

    def places(self, hosts: set[Host]) -> set[tuple[str, int]]:
        """Where to listen, so that these hosts are reached and the program can use all other ports."""
        places = {place for host in hosts for port in host.ports for place in self._places(host, port)}
        places |= {(ANYWHERE, port) for port in WEB_PORTS}
        return {
            (at, port) for at, port in places if ":" in at or at == ANYWHERE or (ANYWHERE, port) not in places
        }

    def _places(self, host: Host, port: int) -> list[tuple[str, int]]:
        if host.is_wildcard or (port < _FIRST_OPEN_PORT and ":" not in host.name):
            return [(ANYWHERE, port)]
        if host.name == LOCALHOST:  # a port that is free outside is left to the program's own servers
            return [(address, port) for address in loopback_in_use(port)]
        return [(self.of(host.name), port)]


def _hosts_file() -> dict[str, str]:
    try:
        return _read_hosts(os.stat(_HOSTS_FILE).st_mtime_ns)
    except OSError:
        return {}


@lru_cache(1)
def _read_hosts(_version: int) -> dict[str, str]:
    listed: dict[str, str] = {}
    with open(_HOSTS_FILE, errors="replace") as file:
        for line in file:
            address, *names = line.partition("#")[0].split() or [""]
            for name in names if ":" not in address and as_address(address) else ():
                with suppress(ValueError):
                    listed.setdefault(plain_name(name), "127.0.0.1" if address == ANYWHERE else address)
    return listed
