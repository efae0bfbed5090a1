"""Finds registries' addresses: in a text, by asking a package manager, and on a registry's own pages."""

import hashlib
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
lazy import httpx

from app.disk import read_text
from app.sandbox.toolchains.scrubbing import without_logins
from app.sandbox.toolchains.settings import users_file
from app.sandbox.toolchains.table import IndexPage, Question, Toolchain

type Endpoint = tuple[str, int]  # a host in lower case, and a port

_URL = re.compile(r"""https?://[^\s"'<>,|]+""")
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:]+")
_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*|[ \t]#.*|<!--(?s:.*?)(?:-->|\Z)")
_TIMEOUT_S = 20
_LARGEST_PAGE = 2**18
_ANSWER_LASTS_S, _SILENCE_LASTS_S = 24 * 3600, 600


def endpoint(url: str) -> Endpoint | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and _HOST.fullmatch(parts.hostname):
            return parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    return None


def urls_in(text: str, pattern: str = r"(?s)(.+)") -> set[str]:
    """Those in the pattern's groups. Comments are left out."""
    plain = _COMMENT.sub("", text.lstrip("\ufeff").replace("\r\n", "\n").replace("\\:", ":"))
    groups = (group for match in re.finditer(pattern, plain) for group in match.groups() if group)
    return {url for group in groups for url in _URL.findall(group)}


def users_registries(toolchain: Toolchain, env: Mapping[str, str]) -> set[str]:
    """In the user's own settings and variables."""
    urls = set()
    for name, value in env.items():
        if re.fullmatch(toolchain.registry_variables, name, re.IGNORECASE):
            urls |= urls_in(value)
    for name in toolchain.settings:
        urls |= urls_in(read_text(users_file(name)), toolchain.named_registries)
    return urls


def in_use(toolchain: Toolchain, env: Mapping[str, str]) -> list[str]:
    """What the program says. It runs unconfined, so `env` must lead to nothing that an agent can write."""
    named = sorted(users_registries(toolchain, env))
    for question in toolchain.questions:
        if program := shutil.which(question.command.split()[0], path=env["PATH"]):
            key = (question, os.path.realpath(program), os.stat(program).st_mtime_ns, named)
            if urls := _remembered(key, partial(_ask, program, question, env)):
                return urls
    return []


def download_hosts(index: str, page: IndexPage) -> list[str]:
    return _remembered((index, page), lambda: _read_page(f"{index.rstrip('/')}/{page.path}", page.downloads))


def _ask(program: str, question: Question, env: Mapping[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, suppress(OSError, subprocess.SubprocessError):
        for name, text in question.files.items():
            Path(folder, name).write_text(text)
        said = subprocess.run(
            [program, *shlex.split(question.command)[1:]],
            cwd=folder,
            env={**env, **question.env, "NO_COLOR": "1", "COREPACK_ENABLE_NETWORK": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_TIMEOUT_S,
        ).stdout.decode(errors="replace")
        answers = re.findall(question.answer, said)
        return _without_logins({url for it in answers for url in urls_in(it) or [f"https://{it}"]})
    return []


def _read_page(url: str, pattern: str) -> list[str]:
    """Only its start is read. A redirect is not followed: where it leads is the answer."""
    with suppress(httpx.HTTPError, httpx.InvalidURL), httpx.stream("GET", url, timeout=_TIMEOUT_S) as reply:
        text = next(reply.iter_text(_LARGEST_PAGE), "")
        urls = urls_in(text.replace("\\/", "/"), pattern) | urls_in(reply.headers.get("location", ""))
        itself = {url} if reply.is_success else set()  # its links may be relative
        return _without_logins({"/".join(each.split("/")[:3]) for each in urls | itself})
    return []


def _without_logins(urls: set[str]) -> list[str]:
    return sorted(map(without_logins, urls))


def _remembered(key: object, find: Callable[[], list[str]]) -> list[str]:
    """For all of the user's services, in a folder that no sandbox sees."""
    name = hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
    file = platformdirs.user_cache_path("autopilot") / "registries" / name
    known: list[str] = []
    with suppress(OSError, ValueError):
        known += json.loads(file.read_text())
        if time.time() - file.stat().st_mtime < (_ANSWER_LASTS_S if known else _SILENCE_LASTS_S):
            return known
    found = find() or known
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(json.dumps(found))
        draft.replace(file)
    return found
