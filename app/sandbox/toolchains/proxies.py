"""The proxies that toolchains' own settings name. The gate stands in for them, and holds their logins."""

import html
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from app.disk import read_text
from app.sandbox.toolchains.addresses import urls_in
from app.sandbox.toolchains.settings import users_file
from app.sandbox.toolchains.table import OPTION_VARIABLES, PROXY_SETTING, TOOLCHAINS

_JAVA_OPTION = re.compile(r"""-D(https?)\.proxy(Host|Port|User|Password)=["']?([^\s"']+)""")
_JAVAS_PORTS = {"http": "80", "https": "443"}


def toolchains_proxies(env: Mapping[str, str]) -> Iterator[str]:
    """Their URLs. `env` still has its secrets."""
    for name in (name for each in TOOLCHAINS for name in each.settings):
        if "proxy" in (text := read_text(users_file(name))).lower():
            yield from _of_maven(text) if name.endswith(".xml") else sorted(urls_in(text, PROXY_SETTING))
    for name, options in env.items():
        if OPTION_VARIABLES.fullmatch(name):
            yield from _of_java(options)


def _of_java(options: str) -> Iterator[str]:
    for scheme, usual_port in _JAVAS_PORTS.items():
        found = {key: value for kind, key, value in _JAVA_OPTION.findall(options) if kind == scheme}
        if "Host" in found:
            yield _url(found["Host"], found.get("Port", usual_port), found.get("User"), found.get("Password"))


def _of_maven(settings: str) -> Iterator[str]:
    for proxy in re.findall(r"(?s)<!--.*?-->|<proxy>(.*?)</proxy>", settings):
        found = {tag: html.unescape(text.strip()) for tag, text in re.findall(r"<(\w+)>([^<]*)</", proxy)}
        if "host" in found:
            yield _url(found["host"], found.get("port", "8080"), found.get("username"), found.get("password"))


def _url(host: str, port: str, user: str | None, password: str | None) -> str:
    login = f"{quote(user, safe='')}:{quote(password or '', safe='')}@" if user else ""
    return f"http://{login}{host}:{port}"
