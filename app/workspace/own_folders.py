"""The folders that a sandboxed program gets in place of the user's: /tmp, caches, settings and environments.

A program can leave a link anywhere in them, so the service writes only to those that it has just made.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from app.disk import read_text, remove_folder
from app.sandbox.toolchains import poetry
from app.sandbox.toolchains.settings import named_paths, settings_for_sandbox
from app.sandbox.toolchains.table import CACHES
from app.workspace.layout import Layout


@dataclass(frozen=True)
class OwnFolders:
    tmp: Path
    home: Path  # not made. Tools record it, so it stays the same for all that hold the workspace's lock
    cache: Path  # holds each of CACHES
    scratch: Path  # gone when the program ends
    settings: dict[str, Path]  # copies in `scratch`, by their path in the home folder
    named_in_settings: list[Path]
    environments: Path  # like a `.venv` in the project, the agent and the checks share them


@contextmanager
def own_folders(layout: Layout, user: str, variables: set[str]) -> Iterator[OwnFolders]:
    """`user` is "agent", "review" or "check". Each has its own caches, so none can plant for another."""
    layout.scratch.mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=layout.scratch)).resolve()
    try:
        tmp = layout.scratch.resolve() / "agent" if user == "agent" else scratch / "tmp"
        tmp.mkdir(exist_ok=True)
        texts = settings_for_sandbox(variables)
        copies = {name: scratch / name.replace("/", "-") for name in texts}
        for name, copy in copies.items():
            copy.write_bytes(os.fsencode(texts[name]))
        cache, environments = _cache(layout.caches / user), layout.environments
        if user != "review":  # it holds no lock
            _copy_users_environments(layout, environments)
        environments.mkdir(exist_ok=True)
        home = (scratch if user == "review" else layout.scratch.resolve()) / "home"
        yield OwnFolders(tmp, home, cache, scratch, copies, list(named_paths(texts)), environments.resolve())
    finally:
        with suppress(OSError):
            remove_folder(scratch)


def forget_scratch(layout: Layout) -> None:
    """At a turn's end: the agent's /tmp, and what a killed worker has left."""
    with suppress(OSError):
        remove_folder(layout.scratch)


def _cache(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    real, listed = folder.resolve(), folder.with_suffix(".made")
    if read_text(listed) != str(CACHES):
        for path in (real / name for name in CACHES):
            with suppress(FileExistsError, NotADirectoryError):
                if path.resolve() == path:
                    path.mkdir(parents=True)
        listed.write_text(str(CACHES))
    return real


def _copy_users_environments(layout: Layout, copy: Path) -> None:
    """No rollback could restore the originals. They are copied again once the user has changed them."""
    originals = [] if layout.isolated else poetry.users_environments(layout.work)
    if not originals:
        return
    packages = (it for each in originals for it in each.glob("lib/*/site-packages"))
    version = ascii([(str(each), each.stat().st_mtime_ns) for each in packages])
    copied = copy.with_suffix(".copied")
    if read_text(copied) != version:
        copied.unlink(missing_ok=True)
        remove_folder(copy)
        copy.mkdir()
        for each in filter(os.path.exists, (*originals, originals[0].with_name(poetry.CHOICES))):
            each.resolve().copy(copy / each.name, follow_symlinks=False, preserve_metadata=True)
        copied.write_text(version)
