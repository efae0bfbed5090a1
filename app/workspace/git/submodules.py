"""A clone's submodules. Each has a store of its own, inside that of the repository around it."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.failures import Fault
from app.settings import Settings
from app.workspace.git.command import GitFailed, git, git_line, git_paths
from app.workspace.git.copies import borrow, clone_url, copy_repository
from app.workspace.git.remotes import remote_for
from app.workspace.git.staging import files_among
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules

_LIST = "submodules.json"  # the path and commit of each that has a store


def copy_submodules(source: Path, store: Path, commit: str, as_in_folder: bool, stop: Event) -> None:
    """Those that the user has set up, at the commits that they have out, or else at those that are pinned."""
    settings = git_paths("config", "--list", "--local", cwd=source)
    registered = {each.partition("\n")[0] for each in settings}
    found: list[tuple[str, str]] = []
    for name, path, _, pinned in _declared(store, commit):
        folder = source / path
        # Git would obey the settings of a repository that an agent had put in an unused one's place.
        is_users = f"submodule.{name}.url" in registered and folder.resolve() == source.resolve() / path
        if is_users and (folder / ".git").exists():
            wanted = "HEAD" if as_in_folder else pinned
            try:
                start = git_line("rev-parse", "--verify", f"{wanted}^{{commit}}", cwd=folder, as_user=True)
            except GitFailed:
                raise Fault(
                    f"The submodule {folder} lacks the commit {wanted}. Run `git fetch` in it."
                ) from None
            copy_repository(folder, inner := _new_store(store, found, path, start), start, stop)
            copy_submodules(folder, inner, start, as_in_folder, stop)


def clone_submodules(settings: Settings, url: str, store: Path, commit: str) -> None:
    """Those under a remote's prefix: the service fetches from nowhere else."""
    found: list[tuple[str, str]] = []
    for _, path, given, pinned in _declared(store, commit):
        own_url = _resolved(url, given)
        if remote_for(settings, own_url):
            clone_url(settings, own_url, inner := _new_store(store, found, path, pinned))
            clone_submodules(settings, own_url, inner, pinned)


def check_out_submodules(store: Path, work: Path, source: Path | None) -> None:
    """With a `source`, their files are as they are there."""
    listed = json.loads((store / _LIST).read_text()) if (store / _LIST).exists() else []
    for number, (path, commit) in enumerate(listed):
        folder, inner = work / path, store / "submodules" / str(number)
        if folder.is_dir() and folder.resolve() == work.resolve() / path:  # a later commit may have none
            borrow(inner, folder, commit)
            if source and (source / path).is_dir():
                _copy_files(source / path, folder)
            else:
                git("reset", "-q", "--hard", cwd=folder)
            check_out_submodules(inner, folder, source and source / path)


def _copy_files(source: Path, folder: Path) -> None:
    git("read-tree", "HEAD", cwd=folder)
    listing = ("ls-files", "--cached", "--others", "--exclude-standard")
    rules, tracked = IgnoreRules(source, outer_rules(source)), set(git_paths("ls-files", cwd=folder))
    paths = [each for each in git_paths(*listing, cwd=source) if each in tracked or not rules.cover(each)]
    for path in files_among(source, set(paths)):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source / path, folder / path, follow_symlinks=False)
    for path in pinned_commits(folder, "HEAD"):
        if not os.path.lexists(folder / path):
            (folder / path).mkdir(parents=True)
    git("update-index", "-q", "--refresh", cwd=folder)


def _declared(store: Path, commit: str) -> Iterator[tuple[str, str, str, str]]:
    """The name, path, URL and commit of each."""
    with suppress(GitFailed):  # there is no .gitmodules
        listed = git_paths("config", "--list", f"--blob={commit}:.gitmodules", cwd=store, as_user=False)
        values, pinned = dict(each.partition("\n")[::2] for each in listed), pinned_commits(store, commit)
        for key, path in values.items():
            if (found := re.fullmatch(r"submodule\.(.+)\.path", key)) and path in pinned:
                yield found[1], path, values.get(f"submodule.{found[1]}.url", ""), pinned.pop(path)


def pinned_commits(repository: Path, commit: str) -> dict[str, str]:
    """By each submodule's path."""
    rows = (
        each.partition("\t") for each in git_paths("ls-tree", "-rd", commit, cwd=repository, as_user=False)
    )
    return {path: entry.split()[2] for entry, _, path in rows if entry.split()[1] == "commit"}


def _new_store(store: Path, found: list[tuple[str, str]], path: str, commit: str) -> Path:
    inner = store / "submodules" / str(len(found))
    inner.mkdir(parents=True)
    found.append((path, commit))
    (store / _LIST).write_text(json.dumps(found))
    return inner


def _resolved(base: str, url: str) -> str:
    """A URL such as ../lib.git starts at that of the repository around it."""
    found = re.fullmatch(r"(\w+://[^/]*/|[^/]*:)(.*)", base)
    is_relative = found and url.startswith(("./", "../"))
    return found[1] + posixpath.normpath(f"{found[2]}/{url}") if found and is_relative else url
