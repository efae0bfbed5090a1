"""The package registries that a session's programs may reach. No host is known beforehand."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path, PurePath
from threading import Lock
from typing import Literal

from app.core.hosts import Host, hosts_of_urls
from app.disk import read_text
from app.sandbox.toolchains.addresses import (
    Endpoint,
    download_hosts,
    endpoint,
    in_use,
    urls_in,
    users_registries,
)
from app.sandbox.toolchains.table import TOOLCHAINS, VARIABLES, IndexPage, Toolchain
from app.search_path import trusted_path
from app.workspace.environment import session_environment
from app.workspace.git.repository import find_repository
from app.workspace.layout import Layout
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS
from app.workspace.snapshots.history import edits_since
from app.workspace.snapshots.store import open_store
from app.workspace.snapshots.views import LARGEST_READ, View

# "named": by the user's own settings or variables, so it may have a private address. "learned": from a
# program's default, an index or the project's files, which a stranger may have written.
type Standing = Literal["named", "learned"]
type _Found = list[tuple[Toolchain, str]]  # URLs, each with the toolchain that uses it

_PROJECT_FILES = [(glob, each, it) for each in TOOLCHAINS for glob, it in each.project_files.items()]
_ENDINGS = tuple(glob.rpartition("*")[2].rpartition("/")[2] for glob, _, _ in _PROJECT_FILES)


class Registries:
    """Make one before each program starts, and ask `standing` about each host that it wants to reach.

    All is found out as late as can be, so a program that reaches for no registry costs next to nothing.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._reached: set[Endpoint] = set()
        self._learning = Lock()
        # With no snapshot to go back to, as during setup, the files are read before the program can write.
        self._unrecorded = None if layout.snapshots.exists() else list(_on_disk(layout.work, depth=2))

    def named(self) -> set[Host]:
        """Those in the user's own settings and variables. No program is asked, so it is quick."""
        return set(hosts_of_urls(*(url for _, url in self._named)))

    def reached(self, host: str, port: int) -> None:
        self._reached.add((host, port))

    def ports(self, host: str) -> set[int]:
        """Those at which the host is a registry. As slow as `standing`."""
        with self._learning:
            found = ({it[1] for it in each if it and it[0] == host} for each in self._learned())
            return next(filter(None, found), set())

    def standing(self, host: str, port: int) -> Standing | None:
        """None if it is no registry. Any thread may ask. It can take seconds, once a day."""
        wanted = (host.lower(), port)
        if wanted in _endpoints(self._named):
            self._reached.add(wanted)
            return "named"
        if wanted not in self._reached:
            with self._learning:
                if not any(wanted in each for each in self._learned()):
                    return None
            self._reached.add(wanted)
        return "learned"

    def _learned(self) -> Iterator[set[Endpoint | None]]:
        """The cheapest source first. The service asks no index that the program has not reached itself."""
        yield _endpoints(self._in_project)
        yield _endpoints(self._in_use)
        for page in filter(None, (each.index_page for each in TOOLCHAINS)):
            for copy in Path.home().glob(page.copies) if page.copies else ():
                yield set(map(endpoint, urls_in(read_text(copy), page.downloads)))
        indexes: set[tuple[str, IndexPage]] = {
            (url, each.index_page)
            for each, url in (*self._named, *self._in_use)
            if each.index_page and endpoint(url) in self._reached
        }
        for url, page in indexes:
            yield set(map(endpoint, download_hosts(url, page)))

    @cached_property
    def _named(self) -> _Found:
        env = session_environment(self._layout)
        return [(each, url) for each in TOOLCHAINS for url in users_registries(each, env)]

    @cached_property
    def _in_use(self) -> _Found:
        env = _out_of_agents_reach(self._layout)
        with ThreadPoolExecutor() as threads:
            answers = threads.map(lambda each: in_use(each, env), TOOLCHAINS)
            return [(each, url) for each, urls in zip(TOOLCHAINS, answers, strict=True) for url in urls]

    @cached_property
    def _in_project(self) -> _Found:
        layout = self._layout
        files = [*(_at_baseline(layout) if self._unrecorded is None else self._unrecorded)]
        if not layout.isolated and (repository := find_repository(layout.work)):
            above = (each for each in layout.work.parents if each.is_relative_to(repository.top))
            files += (file for each in above if not _is_open(layout, each) for file in _on_disk(each))
        found = (
            (toolchain, urls_in(content.decode(errors="replace"), pattern))
            for path, content in files
            for toolchain, pattern in _readers(path)
        )
        return [(toolchain, url) for toolchain, urls in found for url in _one_for_each_host(urls)]


def _endpoints(found: _Found) -> set[Endpoint | None]:
    return {endpoint(url) for _, url in found}


def _one_for_each_host(urls: Iterable[str]) -> Iterable[str]:
    return {tuple(url.split("/")[:3]): url for url in urls}.values()


def _readers(path: str) -> list[tuple[Toolchain, str]]:
    if not path.endswith(_ENDINGS):
        return []
    return [(toolchain, pattern) for glob, toolchain, pattern in _PROJECT_FILES if PurePath(path).match(glob)]


def _at_baseline(layout: Layout) -> Iterator[tuple[str, bytes]]:
    """Without any of the session's edits, approved or not. An ignored file counts only at the top."""
    with open_store(layout.snapshots) as snapshots:
        view = View(snapshots, edits_since(snapshots, 0))
        for path in {*view.files_under(""), *(glob for glob, _, _ in _PROJECT_FILES)}:
            if _readers(path) and (entry := view.file(path)) and entry.size <= LARGEST_READ:
                yield path, snapshots.content(entry)


def _on_disk(folder: Path, depth: int = 0) -> Iterator[tuple[str, bytes]]:
    try:
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                if depth and entry.name not in DEPENDENCY_FOLDERS and entry.name != ".git":
                    yield from _on_disk(Path(entry), depth - 1)
            elif _readers(entry.path) and entry.is_file(follow_symlinks=False):
                with open(entry, "rb") as file:
                    yield entry.path, file.read(LARGEST_READ)
    except OSError:
        return


def _is_open(layout: Layout, path: Path) -> bool:
    """Whether a session's program may have written there."""
    folders = [each.resolve() for each in (*layout.opened, layout.settings.home)]
    return any(each.is_relative_to(it) for it in folders for each in (path, path.resolve()))


def _out_of_agents_reach(layout: Layout) -> dict[str, str]:
    """Variables for a program that runs unconfined. The session gives only PATH and addresses."""
    env = session_environment(layout)
    folders = trusted_path(env["PATH"]).split(os.pathsep)
    safe = [each for each in folders if not _is_open(layout, Path(each))]
    inherited = {name: value for name, value in os.environ.items() if VARIABLES.fullmatch(name)}
    named = {name: value for name, value in env.items() if "://" in value and VARIABLES.fullmatch(name)}
    return inherited | named | {"PATH": os.pathsep.join(safe) or os.defpath}
