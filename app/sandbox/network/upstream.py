"""The user's own proxy, which the gate goes through."""

import asyncio
import base64
import copy
import re
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote, urlsplit

lazy from python_socks import ProxyError, ProxyType
lazy from python_socks.async_.asyncio.v2 import Proxy as Tunneller

from app.core.failures import Fault
from app.core.hosts import LOCALHOST, Host, as_address, plain_name
from app.sandbox.network.streams import Stream

_VARIABLE = re.compile(r"(https?|all)_proxy", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks4a": 1080, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Proxy:
    scheme: str
    name: str
    port: int
    username: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def parse(cls, variable: str, url: str) -> Proxy:
        with suppress(ValueError, KeyError):
            parts = urlsplit(url if "://" in url else f"http://{url}")
            usual_port, name = _PORTS[parts.scheme], parts.hostname or ""
            plain_name(name)
            login = unquote(parts.username or ""), unquote(parts.password or "")
            return cls(parts.scheme, name, parts.port or usual_port, *login)
        raise Fault(f"{variable} must look like http://HOST:PORT, or the same with https or socks5.")

    @property
    def host(self) -> Host:
        return Host(plain_name(self.name), self.port)

    @property
    def speaks_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def login_headers(self) -> list[tuple[bytes, bytes]]:
        login = base64.b64encode(f"{self.username}:{self.password}".encode())
        return [(b"Proxy-Authorization", b"Basic " + login)] if self.username else []

    async def connect(self) -> Stream:
        return Stream(*await asyncio.open_connection(self.name, self.port, ssl=self._tls()))

    async def tunnel(self, name: str, port: int) -> Stream:
        kind = ProxyType.HTTP if self.speaks_http else ProxyType[self.scheme[:6].upper()]
        login = self.username or None, self.password or None
        try:
            stream = await Tunneller(kind, self.name, self.port, *login, True, self._tls()).connect(
                name, port
            )
        except ProxyError as error:
            raise ConnectionError(f"your proxy answered: {error}") from None
        return Stream(stream.reader, stream.writer)

    def _tls(self) -> ssl.SSLContext | None:
        return ssl.create_default_context() if self.scheme == "https" else None


class Upstream:
    """Reads the usual variables. Raises Fault if one is malformed.

    `of_toolchains` are the URLs of proxies that only some toolchain's settings name.
    """

    def __init__(self, env: Mapping[str, str], of_toolchains: Iterable[str] = ()) -> None:
        self._others: dict[Host, Proxy] = {}
        for url in of_toolchains:
            with suppress(Fault):  # the toolchain will say so itself
                proxy = Proxy.parse("A proxy", url)
                self._others[proxy.host] = proxy
        self._proxies = {
            name: Proxy.parse(name, url.strip())
            for name, url in env.items()
            if _VARIABLE.fullmatch(name) and url.strip()
        }
        self._direct = re.findall(r"[^,\s]+", (env.get("no_proxy") or env.get("NO_PROXY", "")).lower())

    @property
    def hosts(self) -> set[Host]:
        return {*self._others, *(proxy.host for proxy in self._proxies.values())}

    def at(self, address: Host) -> Upstream:
        """For a program that has chosen the proxy at this address."""
        chosen = copy.copy(self)
        if address in self._others and all(address != each.host for each in self._proxies.values()):
            chosen._proxies, chosen._direct = {"all_proxy": self._others[address]}, []
        return chosen

    def variables(self) -> dict[str, str]:
        """For the sandbox, where the gate answers at the proxy's address, and needs no password."""
        return {name: f"http://{Host(it.name, it.port)}" for name, it in self._proxies.items()}

    def proxy_for(self, name: str, port: int, plain_http: bool = False) -> Proxy | None:
        if name == LOCALHOST or any(_exempts(entry, name, port) for entry in self._direct):
            return None
        return next(self._named("http" if plain_http else "https", "all"), None)

    def _named(self, *schemes: str) -> Iterator[Proxy]:
        for scheme in schemes:
            names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
            yield from (self._proxies[name] for name in names if name in self._proxies)


def _exempts(entry: str, name: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers this host."""
    if address := as_address(name):
        with suppress(ValueError):
            return address in ip_network(entry, strict=False)
    domain = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
    return entry == "*" or name == domain or name.endswith(f".{domain}")
