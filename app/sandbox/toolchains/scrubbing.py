"""A toolchain's settings without their secrets: keys with a secret's name, logins in URLs, and comments.

A value that only refers to a variable which the program has is no secret, and stays.
"""

import json
import re
import shlex
import tomllib
from collections.abc import Container
from contextlib import suppress
from typing import Any
lazy from xml.etree import ElementTree

_SECRET = (
    r"(?:[\w-]*(?:auth|token|passw|passphrase|secret|credential|keyring|username|httpHeaders)[\w-]*"
    r"|[\w-]*(?:key|keyfile|keyfilepath|proxyUser|certfile|client-cert)|otp|http-basic)"
)
_SECRET_NAME = re.compile(rf"(?:.*[.}}])?{_SECRET}", re.IGNORECASE)
_SECRET_SETTING = re.compile(rf"""(?<![\w@/-]){_SECRET}["']?\s*[=:\s](.*)""", re.IGNORECASE)
_URL = re.compile(r"""(?i)(\b[a-z][a-z0-9+]*://)(?:([^/\s"']*)@)?([^\s"'?<,|]*)(?:\?[^\s"'<,|]*)?""")
_KEY_AFTER_URL = re.compile(r"[:/](?=_)")  # npm's //host/:_authToken
_REFERENCE = re.compile(r"""\s*["']?(?:[\w-]+:)?\$\{(?:env\.)?(\w+)\}["']?\s*""")
_OPENS_A_MAPPING = re.compile(r"""\s*(?:-\s+)?(?:"[^"]*"|'[^']*'|\S+):(?:\s|$)""")
_VARIABLES_FOR_PROGRAMS = "env"  # mise's and Cargo's table: any name in it may hold a secret


def scrubbed_file(name: str, text: str, variables: Container[str]) -> str:
    """Empty if it cannot be read, as its secrets could then not be told."""
    text = text.lstrip("\ufeff").replace("\r\n", "\n")
    try:
        if name.endswith((".toml", ".cargo/config")):
            table = _scrubbed_toml(tomllib.loads(text), variables)
            return "".join(f"{_as_toml(key)} = {_as_toml(value)}\n" for key, value in table.items())
        if name.endswith(".xml"):
            return _scrubbed_xml(text, variables)
    except tomllib.TOMLDecodeError, ElementTree.ParseError:
        return ""
    lines = _scrubbed_lines(text, variables)
    return "".join(f"{line}\n" for line in (_without_empty_keys(lines) if name.endswith("ml") else lines))


def scrubbed_options(options: str) -> str:
    """Words such as `-Dname=value`."""
    with suppress(ValueError):
        kept = (each for each in shlex.split(options) if not _SECRET_NAME.fullmatch(each.partition("=")[0]))
        return without_logins(" ".join(f'"{each}"' if " " in each else each for each in kept))
    return ""


def without_logins(text: str, variables: Container[str] = ()) -> str:
    def scrub(url: re.Match[str]) -> str:
        scheme, login, rest = url.groups()
        stays = login and ("ssh" in scheme or _is_reference(login, variables))
        return f"{scheme}{login}@{rest}" if stays else scheme + rest

    return _URL.sub(scrub, text)


def _is_reference(value: str, variables: Container[str]) -> bool:
    found = _REFERENCE.fullmatch(value)
    return found is not None and found[1] in variables


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _scrubbed_lines(text: str, variables: Container[str]) -> list[str]:
    """For INI, YAML and the like. A secret takes the lines that are indented below it along."""
    lines = [it.rstrip() for it in re.sub(r"(?m)(^|[ \t])[#;].*", "", text).split("\n") if it.strip()]
    kept, dropped_at = [], None
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if dropped_at is not None and _indent(line) > dropped_at:
            continue
        secret = _SECRET_SETTING.search(_URL.sub("", _KEY_AFTER_URL.sub(" ", line)))
        is_heading = line.endswith(":") and _OPENS_A_MAPPING.match(following)  # a scope may be called "auth0"
        if secret and not is_heading and not _is_reference(secret[1], variables):
            dropped_at = _indent(line)
        else:
            dropped_at = None
            kept.append(without_logins(line, variables))
    return kept


def _without_empty_keys(lines: list[str]) -> list[str]:
    """In YAML they would be null, which Yarn refuses."""
    kept: list[str] = []
    for line in reversed(lines):
        below = kept[-1] if kept else ""
        if not line.endswith(":") or _indent(below) > _indent(line) or below.lstrip().startswith("-"):
            kept.append(line)
    return kept[::-1]


def _scrubbed_toml(value: Any, variables: Container[str]) -> Any:
    def stays(key: str, inner: Any) -> bool:
        is_registry = isinstance(inner, dict) and not inner.keys().isdisjoint(("index", "url", "registry"))
        return is_registry or not (key == _VARIABLES_FOR_PROGRAMS or _SECRET_NAME.fullmatch(key))

    match value:
        case dict():
            return {key: _scrubbed_toml(it, variables) for key, it in value.items() if stays(key, it)}
        case list():
            return [_scrubbed_toml(each, variables) for each in value]
        case str():
            return without_logins(value, variables)
    return value


def _as_toml(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{_as_toml(key)} = {_as_toml(it)}" for key, it in value.items()) + "}"
        case list():
            return f"[{', '.join(map(_as_toml, value))}]"
        case str() | bool():
            return json.dumps(value, ensure_ascii=False)
    return str(value)


def _scrubbed_xml(text: str, variables: Container[str]) -> str:
    root = ElementTree.fromstring(text.lstrip())
    for parent in root.iter():
        parent.tag = parent.tag.rpartition("}")[2]
        parent.text = parent.text and without_logins(parent.text, variables)
        parent[:] = [
            each
            for each in parent
            if not _SECRET_NAME.fullmatch(each.tag) or _is_reference(each.text or "", variables)
        ]
    root.attrib.clear()
    return ElementTree.tostring(root, encoding="unicode")
