"""Where the service looks for its own programs: on PATH, but never in a folder that agents have worked in.

A service that was started with a project's `.venv` active would else run the `git` that an agent put there.
"""

import hashlib
import os
import shutil
from functools import cache
from pathlib import Path

from app.home import Home


def distrust(home: Path, folder: Path) -> None:
    """For good, and for every process of the service: what was planted outlasts its session."""
    mark = Path(_mark(Home(home).worked_in, os.path.realpath(folder)))
    if not mark.exists():
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.write_bytes(bytes(folder))


def trusted_path(given: str | None = None) -> str:
    """That PATH, or else the service's own, less the entries that an agent may have written to."""
    marks, system = Home.find().worked_in, os.defpath.split(os.pathsep)

    @cache
    def is_trusted(path: str) -> bool:
        """An agent may have left a link at any point of the way, so each is judged by where it really is."""
        real, parent = os.path.realpath(path), os.path.dirname(path)
        is_untouched = is_trusted(real) if real != path else not os.path.exists(_mark(marks, path))
        return is_untouched and (parent == path or is_trusted(parent))

    entries = filter(os.path.isabs, os.get_exec_path(None if given is None else {"PATH": given}))
    kept = [each for each in entries if each in system or is_trusted(each)]
    return os.pathsep.join(kept) or os.defpath  # an empty one would mean the present folder


def trusted_program(name: str) -> str | None:
    return shutil.which(name, path=trusted_path())


def trusted_environment() -> dict[str, str]:
    return os.environ | {"PATH": trusted_path()}


def _mark(marks: Path, folder: str) -> str:
    return f"{marks}/{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}"
