"""Where this user's service listens. A port proves nothing, so the process behind it is checked."""

import ipaddress
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from app.core.failures import Fault
from app.home import Home
from app.settings import Settings, is_http_url, url_of

URL_SOURCE = "AUTOPILOT_URL, or `url` in autopilot.toml,"


@dataclass(frozen=True)
class LocalService:
    url: str
    process: psutil.Process
    build: str | None = None  # of its code, as its launcher noted it


def launched_service(home: Home) -> LocalService | None:
    """The one under `autopilot up`. Its file outlives a kill -9, and its port may have a new owner."""
    with suppress(OSError, ValueError, KeyError, psutil.Error):
        noted = json.loads(home.service_file.read_text())
        if _listens(process := psutil.Process(noted["pid"]), noted["url"]):
            return LocalService(noted["url"], process, noted.get("build"))
    return None


def local_service(settings: Settings) -> LocalService | None:
    """The service that the settings lead to, if this user runs it on this machine."""
    home = Home(settings.home)
    launched = launched_service(home)
    if settings.url:
        url = named_url(settings.url)
        if launched and launched.url == url:
            return launched
        return _web_process(url, None) if is_loopback(url) else None
    return launched or _web_process(url_of(settings.host, settings.port), home)


def named_url(url: str) -> str:
    if is_http_url(url):
        return url.rstrip("/")
    raise Fault(f"{URL_SOURCE} must look like http://HOST:PORT.")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _web_process(url: str, home: Home | None) -> LocalService | None:
    """A lone `autopilot web`, which leaves no file."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = [Path(word).name for word in process.cmdline()]
            if not ("web" in words and {"autopilot", "app.cli.main"} & {*words} and _listens(process, url)):
                continue
            # A launcher's child has --fd, and answers before the workers are ready.
            if home is None or ("--fd" not in words and Home.find(process.environ()) == home):
                return LocalService(url, process)
    return None


def _listens(process: psutil.Process, url: str) -> bool:
    port = urlsplit(url).port
    return process.uids().real == os.getuid() and any(
        each.status == psutil.CONN_LISTEN and each.laddr.port == port
        for each in process.net_connections("tcp")
    )
