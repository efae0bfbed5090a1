"""The settings in the user's home folder, as a sandboxed program gets them."""

import os
import re
import subprocess
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from app.disk import read_text
from app.sandbox.toolchains.scrubbing import scrubbed_file
from app.sandbox.toolchains.table import GIT_KEYS, TOOLCHAINS
from app.search_path import trusted_environment

_NAMED_PATHS = re.compile(
    r"""(?im)(?:(?:\bcert|cafile|cainfo|cafilepath|find-links)["']?\s*[=:]?[\s\["']*|file://)(/[^\s"'<,]+)"""
)


def users_file(name: str) -> Path:
    """Where the user keeps one of a toolchain's `settings`."""
    moved = os.environ.get("XDG_CONFIG_HOME")
    if moved and name.startswith(".config/"):
        return Path(moved, name.removeprefix(".config/"))
    return Path.home() / name


def settings_for_sandbox(variables: Container[str]) -> dict[str, str]:
    """Each file's text, by its path in the home folder. `variables` are the program's."""
    files = {".gitconfig": _git_settings()}
    for toolchain in TOOLCHAINS:
        for name in toolchain.settings:
            if not os.path.isabs(name) and (text := read_text(users_file(name))):
                files[name] = scrubbed_file(name, text, variables)
        for name, lines in toolchain.default_settings.items():
            files[name] = lines + files.get(name, "")
    return {name: text for name, text in files.items() if text}


def named_paths(settings: dict[str, str]) -> Iterator[Path]:
    """The certificates and local indexes that they name."""
    return (Path(path) for text in settings.values() for path in _NAMED_PATHS.findall(text))


def _git_settings() -> str:
    """Only some keys, since most of the others name programs, keys or hosts that the sandbox lacks."""
    files = (users_file(".config/git/config"), users_file(".gitconfig"))
    return "".join(_git_keys(file, text) for file in files if (text := read_text(file)))


@lru_cache(16)
def _git_keys(file: Path, _version: str) -> str:
    command = ["git", "config", "--file", str(file), "--includes", "--null", "--get-regexp", GIT_KEYS]
    lines = []
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(
            command,
            cwd="/",
            env=trusted_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
        for entry in os.fsdecode(listed.stdout).split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            section, *below, name = key.split(".")
            heading = " ".join([section, *map(git_quoted, below)])
            lines.append(f"[{heading}]\n{name} = {git_quoted(value) if has_value else 'true'}\n")
    return "".join(lines)


def git_quoted(text: str) -> str:
    """A value or a subsection's name, as a file of git's settings holds it."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", r"\n") + '"'
