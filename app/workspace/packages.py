"""Frees an idle clone's installed packages and caches, and installs them again when it is next used.

`setup` was written for a fresh clone, and may overwrite the session's work or fail on it. So it gets one:
the real clone waits aside meanwhile, and takes over only the folders that were freed.
"""

import fcntl
import itertools
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from app.core.failures import SetupFailed, Stopped
from app.disk import disk_errors, disk_usage, remove_folder, save_json
from app.failpoints import failpoint
from app.processes.locks import WorkspaceLock
from app.workspace.git.clone import Clone
from app.workspace.layout import Layout
from app.workspace.snapshots.gitignore import lineage
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS, is_dropping
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules

_PACKAGES_AND_CACHES = DEPENDENCY_FOLDERS | {".cache", ".gradle", ".turbo", ".parcel-cache"}
_TICK_S = 0.05


class Packages:
    def __init__(self, layout: Layout, lock: WorkspaceLock) -> None:
        self._layout, self._lock = layout, lock
        self._work = layout.work
        self._aside = layout.state / "clone-aside"
        self._trash = layout.state / "trash"
        self._freed = layout.state / "freed.json"  # lists the folders, until they are installed again

    @disk_errors("free the clone's packages")
    def free(self, still_idle: Callable[[], bool]) -> int:
        """Returns the bytes freed. A turn that is sent after `still_idle` has answered waits for the lock."""
        done_already = self._freed.exists() and not self._trash.exists()
        if done_already or not (self._work.exists() and Clone(self._layout).is_set_up()):
            return 0
        folders = list(self._find())
        with self._locked(Event()):
            if self._aside.exists() or not still_idle():
                return 0
            doomed = [self._work / each for each in folders if _is_real_folder(self._work, each)]
            doomed += filter(os.path.exists, [self._layout.caches])
            self._trash.mkdir(exist_ok=True)
            save_json(self._freed, sorted({*folders, *self._listed()}))
            for folder in doomed:  # a rename is instant, and leaves no half of a package behind
                folder.rename(self._trash / secrets.token_hex(8))
                failpoint("packages_freed")
        size = disk_usage(self._trash)
        remove_folder(self._trash)
        return size

    def put_clone_back(self) -> None:
        """If a crash has left it aside."""
        if self._aside.exists():
            with self._locked(Event()):
                self._put_back(Event())

    def reinstall(self, stop: Event, set_up: Callable[[str], None]) -> None:
        """If anything was freed, or is just being freed. `set_up` runs one command in the workspace."""
        with self._locked(stop):
            self._put_back(stop)
            if not self._freed.exists():
                return
            if self._layout.options.setup or self._layout.options.copy:
                # The last commit has the dependencies that the session added, but it may have broken setup.
                *first_choices, start = Clone(self._layout).last_and_first_commit()
                for commit in first_choices:
                    with suppress(SetupFailed):
                        self._install(commit, stop, set_up)
                        break
                else:
                    self._install(start, stop, set_up)
            self._freed.unlink()

    def _install(self, commit: str, stop: Event, set_up: Callable[[str], None]) -> None:
        self._work.rename(self._aside)
        try:
            failpoint("clone_set_aside")
            Clone(self._layout).check_out(stop, commit)
            for command in self._layout.options.setup:
                set_up(command)
            for folder in self._listed():
                has_room = _is_real_folder(self._aside, os.path.dirname(folder))
                if (
                    has_room
                    and not os.path.lexists(self._aside / folder)
                    and _is_real_folder(self._work, folder)
                ):
                    (self._work / folder).rename(self._aside / folder)
                    failpoint("packages_installed")
        finally:
            self._put_back(Event())

    @disk_errors("put the clone back")
    def _put_back(self, stop: Event) -> None:
        if self._aside.exists():
            self._lock.clear_session(stop)
            remove_folder(self._work)
            self._aside.rename(self._work)

    def _listed(self) -> list[str]:
        return json.loads(self._freed.read_text()) if self._freed.exists() else []

    def _find(self) -> Iterator[str]:
        """The ignored folders of packages and caches that hold no committed file."""
        rules = IgnoreRules(self._work, outer_rules(self._work))
        committed = set(itertools.chain.from_iterable(map(lineage, Clone(self._layout).committed_files())))
        for top, names, _ in os.walk(self._work):
            above = f"{top}/".removeprefix(f"{self._work}/")
            found = {
                name
                for name in names
                if (name in _PACKAGES_AND_CACHES or is_dropping(f"{name}/x.pyc"))
                and f"{above}{name}/" not in committed
                and rules.cover(f"{above}{name}/")
            }
            names[:] = set(names) - found - {".git"}
            yield from (above + name for name in sorted(found))

    @contextmanager
    def _locked(self, stop: Event) -> Iterator[None]:
        with (self._layout.state / "packages.lock").open("a") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if stop.wait(_TICK_S):
                    raise Stopped
            yield


def _is_real_folder(root: Path, path: str) -> bool:
    """One that is reached through no link."""
    return (root / path).is_dir() and (root / path).resolve() == root.resolve() / path
