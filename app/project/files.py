"""Reads a project's own small text files, which may be anything at all."""

import io
import json
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_BYTES = 4 * 2**20


def decoded(raw: bytes) -> str:
    """JSON's rule fits any text: UTF-8, or the UTF-16 that PowerShell writes."""
    return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()


def text_of(path: Path) -> str:
    """Empty for what is missing or is no text."""
    with suppress(OSError, UnicodeError):
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            return decoded(path.read_bytes())
    return ""


def table_in(path: Path, *keys: str) -> dict[str, Any]:
    """The table under these keys of a JSON or TOML file. Empty if there is none."""
    found: Any = None
    with suppress(ValueError, RecursionError):
        found = (json.loads if path.suffix == ".json" else tomllib.loads)(text_of(path))
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def nearest(folder: Path, *names: str) -> list[Path]:
    """Those of the files that lie in the folder, or else nearest above it in its repository."""
    above = [folder, *folder.parents]
    top = next((at for at, each in enumerate(above) if (each / ".git").exists()), 0)
    found = ([each / name for name in names if (each / name).is_file()] for each in above[: top + 1])
    return next(filter(None, found), [])
