"""What the sandbox must keep from a program in the user's repositories: their hooks and their credentials."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from app.core.failures import Fault
from app.disk import read_text
from app.workspace.git.command import git_paths, users_path
from app.workspace.git.repository import find_repository
from app.workspace.layout import Layout
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS
from app.workspace.snapshots.store import open_store

_VALUE = r"(?:.*\\\r?\n)*.*"  # with the lines that continue it
_CREDENTIAL = re.compile(
    r"(?:(?<=http://)|(?<=https://))[^/\s]+@|\bextraheader[ \t]*=.*"
    rf"|^[ \t]*(?:[\w-]*token|smtppass)[ \t]*={_VALUE}"
    # A helper that holds its password, rather than taking it from a variable or a command.
    rf"""|^[ \t]*helper[ \t]*=(?={_VALUE}\bpassword=(?![\\"']*[$`])){_VALUE}""",
    re.IGNORECASE | re.MULTILINE,
)
_SECRET_NAMES = (".env", ".env.*", "*.env", ".envrc", ".npmrc", ".pypirc", "*.pem", "*.key", "*.tfvars")


def git_folders(layout: Layout) -> list[Path]:
    """Hooks and settings in these would run outside the sandbox, the next time that the user runs git."""
    with open_store(layout.snapshots) as snapshots:
        nested = [layout.work / each for each in snapshots.state.snapshot.repositories]
    return [layout.work / ".git", *filter(os.path.exists, nested)]


def hook_folders(work: Path) -> list[Path]:
    """The hooks may lie among the project's files, as husky's do, and be ignored there."""
    repository = find_repository(work)
    if repository is None:
        return []
    hooks = repository.top / (users_path("core.hooksPath", work) or repository.common_dir / "hooks")
    return [] if work.resolve().is_relative_to(os.path.realpath(hooks)) else [hooks]


def settings_without_credentials(layout: Layout, folders: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each file of settings that holds some, and a copy that does not."""
    repository = find_repository(layout.work)
    for folder in {*folders, *([repository.common_dir] if repository else [])}:
        for file in (folder / "config", *folder.glob("modules/*/config"), *folder.glob("modules/*/*/config")):
            text, found = _CREDENTIAL.subn("", read_text(file))
            if found:
                copy = layout.state / f"git-settings-{hashlib.sha256(bytes(file)).hexdigest()[:16]}"
                copy.write_bytes(os.fsencode(text))
                yield file, copy


def neighbours_secrets(top: Path, work: Path) -> list[Path]:
    """Untracked secrets of the repository's other projects. Those in the folders above `work` are its own."""
    rules = (*(f"{name}/" for name in DEPENDENCY_FOLDERS), *(f"!{name}" for name in _SECRET_NAMES))
    listing = ("ls-files", "--others", "--exclude-standard", *(f"--exclude={rule}" for rule in rules))
    try:
        found = git_paths(*listing, cwd=top)
    except Fault:  # git refuses a repository that is someone else's
        return [top]
    files = (top / path for path in found)
    named = (file for file in files if any(map(file.match, _SECRET_NAMES)))
    return [file for file in named if file.parent not in work.parents and not file.is_symlink()]
