"""The hosts that a sandboxed program may reach, and what is said of one that it was refused."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address

ALL = "all"
LOCALHOST = "localhost"
WEB_PORTS = (80, 443)

_FORMS = f'Write HOST, HOST:PORT, *.DOMAIN or "{ALL}".'
_HOST = re.compile(r"(?P<name>\[[^\]]*\]|[^:]*)(:(?P<port>.*))?", re.DOTALL)
_LABEL = r"(?!-)[a-z0-9_-]{1,63}(?<!-)"
# Resolvers read a name that ends in a number, such as 0x7f.1, as an address.
_NAME = re.compile(rf"(\*\.)?({_LABEL}\.)*(?!(\d+|0x[0-9a-f]*)$){_LABEL}")
_URL = re.compile(
    r"([a-z][a-z0-9+]{0,30})://(?:[^\s/?#\"']{0,2000}@)?((?:\[[0-9a-f:]+\]|[\w.-]+)(?::\d+)?)", re.IGNORECASE
)
_NO_DESTINATION = re.compile(r"(http|https|all|ftp|config)_proxy$|^proxy$", re.IGNORECASE)
_SCHEME_PORTS = {
    "http": 80,
    "ws": 80,
    "https": 443,
    "wss": 443,
    "ssh": 22,
    "git": 9418,
    "amqp": 5672,
    "amqps": 5671,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "redis": 6379,
    "rediss": 6379,
    "mongodb": 27017,
}


@dataclass(frozen=True, slots=True)
class Host:
    name: str  # a name, an address or *.DOMAIN, as `plain_name` gives it
    port: int | None = None  # None stands for the web's ports

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else WEB_PORTS

    @property
    def is_wildcard(self) -> bool:
        return self.name.startswith("*")

    def covers(self, name: str, port: int | None) -> bool:
        """Without a port, whether it covers any."""
        same = name.endswith(self.name[1:]) if self.is_wildcard else name == self.name
        return same and (port is None or port in self.ports)


@dataclass(frozen=True, slots=True)
class Hosts:
    named: tuple[Host, ...] = ()  # by the user, so they may lead to a private address
    public: tuple[Host, ...] = ()  # defaults, which must not
    quiet: tuple[Host, ...] = ()  # refused without a word: an agent's telemetry, which no work needs
    all: bool = False

    def __or__(self, other: Hosts) -> Hosts:
        return Hosts(
            self.named + other.named,
            self.public + other.public,
            self.quiet + other.quiet,
            self.all or other.all,
        )


@dataclass(frozen=True, slots=True)
class Blocked:
    host: Host
    private: bool = False  # it is open by default, but led to a private address

    @property
    def text(self) -> str:
        host = self.host
        why = ", which leads to a private address" if self.private else ""
        port = "" if host.port else " (add :PORT for a port other than 80 and 443)"
        return f"The sandbox refused {host}{why}. To allow it, pass `--net {host}`{port}."


def tell_nobody(_blocked: Blocked) -> None: ...


def plain_name(given: str) -> str:
    """One spelling for each name and address. Raises ValueError if it is neither."""
    with suppress(ValueError):
        address = ip_address(given)
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or IPv6Address(address.packed)
        return LOCALHOST if str(address) in ("127.0.0.1", "::1", "0.0.0.0", "::") else str(address)
    name = given.lower().removesuffix(".").encode("idna").decode()
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise ValueError(f"{given!r} is not a host's name")
    return LOCALHOST if name.endswith(f".{LOCALHOST}") else name


def as_address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def parse_host(given: str) -> Host:
    """Raises ValueError, which says how to write it."""
    if "/" in given or "@" in given:  # not repeated, as it may hold a password
        raise ValueError(f"A host has no scheme, login or path. {_FORMS}")
    found = _HOST.fullmatch(given.strip())
    assert found
    name, port = found["name"], found["port"]
    if port is not None and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        fix = "An IPv6 address goes in brackets." if ":" in port else "A port is a number from 1 to 65535."
        raise ValueError(f"{given!r} is not a host. {fix}")
    try:
        name = str(IPv6Address(name[1:-1])) if name.startswith("[") and name.endswith("]") else name
        return Host(plain_name(name), int(port) if port else None)
    except ValueError:
        fix = f"For a port of this machine, write {LOCALHOST}:{name}." if name.isdigit() else _FORMS
        raise ValueError(f"{given!r} is not a host. {fix}") from None


def parse_hosts(*given: str) -> tuple[Host, ...]:
    return tuple(map(parse_host, given))


def named_by_user(network: Iterable[str]) -> Hosts:
    """From the option `network`. Raises ValueError."""
    given = [each.strip() for each in network]
    return Hosts(parse_hosts(*(each for each in given if each != ALL)), all=ALL in given)


def hosts_of_urls(*texts: str) -> tuple[Host, ...]:
    """The host and port of each URL in the texts."""
    found = []
    for scheme, authority in dict.fromkeys(each for text in texts for each in _URL.findall(text)):
        known = (_SCHEME_PORTS[each] for each in reversed(scheme.lower().split("+")) if each in _SCHEME_PORTS)
        with suppress(ValueError):
            host = parse_host(authority)
            if port := host.port or next(known, None):
                found.append(Host(host.name, port))
    return tuple(dict.fromkeys(found))


def hosts_of_settings(settings: object) -> tuple[Host, ...]:
    """Those of the URLs in variables or parsed settings. A proxy is no destination: it leads everywhere."""
    return hosts_of_urls(*_texts(settings))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts([each for name, each in value.items() if not _NO_DESTINATION.search(name)])
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
