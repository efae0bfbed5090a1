"""Reads the work since the baseline from the snapshots, as the comparison needs it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

from app.core.comparison.aids import with_aids
from app.core.comparison.manifests import is_dependency_list, is_manifest, with_old_runner_settings
from app.core.comparison.roles import classify, words_of
from app.core.comparison.work import ChangedFile, Work
from app.workspace.snapshots.entries import Edit, Entry
from app.workspace.snapshots.globs import DEPENDENCY_FOLDERS, is_dropping
from app.workspace.snapshots.history import edits_since
from app.workspace.snapshots.listings import Tree, walk
from app.workspace.snapshots.store import SnapshotStore

_MAX_TEXT_BYTES = 4 * 2**20
_STARTUP_HOOK = re.compile(r"/site-packages/([^/]+\.pth|(site|user)customize\.py)$")
_MODULE = re.compile(r"(.+?)/(\w+)(?:/__init__)?\.py")
_BUILD_OUTPUT = re.compile(r"(^|/)(dist|build|coverage|htmlcov|[^/]+\.egg-info)/")

# What a trial run sees in place of each path: a stored file, other content, or no file.
Replacements = dict[str, Entry | bytes | None]


class WorkOnDisk:
    """Good while the snapshots are open. `reported` are the files in which runners have found tests."""

    def __init__(
        self, snapshots: SnapshotStore, since: int, commands: Sequence[str], reported: Collection[str] = ()
    ) -> None:
        self.snapshots, self._commands, self._reported = snapshots, commands, reported
        self._edits = {edit.path: edit for edit in edits_since(snapshots, since)}
        self._tree = cache(lambda: Tree(snapshots.contents, snapshots.state.snapshot.top))
        by_runs = {row.edit.path for row in snapshots.rows(since) if row.author != "check"}
        installs = sum(edit.disposable for edit in self._edits.values()) > 3
        found = (self._classify(edit, reported, installs) for edit in self._edits.values())
        # What checks alone write is their output, unless it is a test or decides how tests run.
        files = {
            each.path: each
            for each in found
            if each and (each.path in by_runs or each.role == "test" or each.steers_runner)
        }
        self.work = Work(files, cache(self._old_text))

    def recognise_aids(self) -> None:
        """From here on, what serves the tests from among the source counts as theirs."""
        top = self.snapshots.state.snapshot.top
        entries = walk(self.snapshots.contents, top, lambda folder: not folder.ignored)
        files = {path: entry for path, entry in entries if _is_read(entry) and not entry.ignored}
        self.work = with_aids(
            self.work, list(files), lambda it: self._text(files.get(it)) or "", self._reported
        )

    def digest(self, path: str) -> str:
        """Of a changed file's present content."""
        edit = self._edits.get(path)
        return "unchanged" if edit is None else edit.after.digest if edit.after else "deleted"

    def with_old_tests(self, files: Iterable[ChangedFile]) -> Replacements:
        """A manifest gets its old runner settings, and keeps its new dependencies."""
        files = list(files)
        replacements = self._undoing(each.path for each in files)
        words = {word for command in self._commands for word in words_of(command)}
        for edit in (self._edits[it.path] for it in files if it.role == "settings" and is_manifest(it.path)):
            if edit.after:
                old, new = (self._text(side) or "" for side in (edit.before, edit.after))
                replacements[edit.path] = with_old_runner_settings(edit.path, old, new, words).encode()
        return replacements

    def with_old_code(self) -> Replacements:
        """The lists of dependencies stay, as the installed packages do."""
        paths = (each.path for each in self.work.having("source"))
        return self._undoing(it for it in paths if not (is_manifest(it) or is_dependency_list(it)))

    def without_the_work(self) -> Replacements:
        return self._undoing(each.path for each in self.work.files.values() if each.role != "installed")

    def _undoing(self, paths: Iterable[str]) -> Replacements:
        """Where a file or link has taken a folder's place, it has to go first."""
        replacements: Replacements = {path: self._edits[path].before for path in paths}
        for path in list(replacements):
            while path := path.rpartition("/")[0]:
                if path in self._edits and self._edits[path].after:
                    replacements.setdefault(path, None)
        return replacements

    def _classify(self, edit: Edit, reported: Collection[str], installs: bool) -> ChangedFile | None:
        """None for a cache or build output. `installs` says that whole packages came or went."""
        path = edit.path
        if is_dropping(path) and (edit.ignored or not edit.before):
            return None
        if edit.disposable or (edit.ignored and not DEPENDENCY_FOLDERS.isdisjoint(path.split("/"))):
            if DEPENDENCY_FOLDERS.isdisjoint(path.split("/")):
                return None
            if _STARTUP_HOOK.search(path) and not (edit.before or installs):
                return ChangedFile(path, "settings", "added", alters_tests=True, ignored=True)
            return ChangedFile(path, "installed", "changed" if edit.before else "added", ignored=True)
        if edit.ignored and not edit.before and _BUILD_OUTPUT.search(path):
            return None
        found = classify(path, self._text(edit.before), self._text(edit.after), self._commands, reported)
        if (found.role, found.change) == ("support", "added") and self._shadows_module(path):
            found = replace(found, role="setup", alters_tests=True)
        return replace(found, ignored=edit.ignored)

    def _shadows_module(self, path: str) -> bool:
        """Python looks beside a test first, unless the test is in a package."""
        if not (module := _MODULE.fullmatch(path)) or self._tree().file(f"{module[1]}/__init__.py"):
            return False
        homes = (f"{top}{module[2]}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        return any(map(self._tree().file, homes))

    def _old_text(self, path: str) -> str:
        entry = self._edits[path].before if path in self._edits else path and self._tree().file(path)
        return (self._text(entry) or "") if entry and _is_read(entry) else ""

    def _text(self, entry: Entry | None) -> str | None:
        """A file that is too large to read stands for itself by its digest."""
        if entry is None:
            return None
        return self.snapshots.content(entry).decode(errors="replace") if _is_read(entry) else entry.digest


def _is_read(entry: Entry) -> bool:
    return entry.kept and entry.size <= _MAX_TEXT_BYTES
