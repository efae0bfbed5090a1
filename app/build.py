"""Tells one state of Autopilot's code from another. The package's version does not change with each."""

import hashlib
from functools import cache
from pathlib import Path

BUILD_HEADER = "Autopilot-Build"


@cache
def build_id() -> str:
    """A digest of the source, as it was when this process first asked. Alike wherever it is installed."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in ("app", "migrations", "tasks"):
        for file in sorted((root / package).rglob("[!.]*"), key=str):
            if file.suffix in (".py", ".lua"):
                digest.update(file.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:12]
