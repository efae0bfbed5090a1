"""Scratch indexes, which turn a folder into a git tree with git's own conversions such as line endings.

Git is told each path. `git add` would enter nested repositories and run what their settings name.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from app.core.failures import Fault
from app.workspace.git.command import GitFailed, git
from app.workspace.git.large_files import FILTER, LargeFiles
from app.workspace.git.users_git import UsersGit
from app.workspace.snapshots.entries import shown
from app.workspace.snapshots.gitignore import lineage, parent
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules

# The names of filters that encrypt, such as git-crypt's and transcrypt's.
_ENCRYPTS = re.compile(r"crypt|sops|strongbox|vault|gpg|openssl|(?<![a-z])age(?![a-z])", re.IGNORECASE)
_PLAIN_INDEX = dict.fromkeys(
    ("core.splitIndex", "core.sparseCheckout", "core.safecrlf", "rerere.enabled"), "false"
)


@dataclass(frozen=True)
class ScratchIndex:
    file: Path
    cwd: Path
    env: Mapping[str, str]
    as_user: bool
    locks: Sequence[int] = ()
    config: Mapping[str, str] = field(default_factory=dict)

    def run(self, *arguments: str, lines: Iterable[str] = (), data: bytes = b"") -> str:
        env = {"GIT_INDEX_FILE": str(self.file), **self.env}
        feed = [data] if data else (os.fsencode(line) + b"\0" for line in lines)
        output = git(
            *arguments,
            cwd=self.cwd,
            feed=feed,
            as_user=self.as_user,
            config={**_PLAIN_INDEX, **self.config},
            env=env,
            locks=self.locks,
        )
        return os.fsdecode(output)

    def fields(self, *arguments: str, lines: Iterable[str] = ()) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*arguments, lines=lines).split("\0")[:-1]

    def tree(self, present: Iterable[str], absent: Iterable[str]) -> str:
        self.run("update-index", "--force-remove", "-z", "--stdin", lines=absent)
        self.run("update-index", "--add", "--replace", "-z", "--stdin", lines=present)
        return self.run("write-tree").strip()

    def tree_with(self, base: str, entries: Mapping[str, str]) -> str:
        """The tree `base` with these entries, each "MODE NAME". A mode of 0 removes the path."""
        self.run("read-tree", base)
        self.put(entries)
        return self.run("write-tree").strip()

    def put(self, entries: Mapping[str, str]) -> None:
        if entries:
            lines = (f"{entry}\t{path}" for path, entry in entries.items())
            self.run("update-index", "-z", "--index-info", lines=lines)

    def changes(self, before: str, after: str) -> dict[str, str]:
        """Each path that differs between two trees, with its entry in the second."""
        fields = self.fields("diff-tree", "-r", "-z", before, after)
        changes = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        return {path: f"{mode} {name}" for (_, mode, _, name, _), path in changes}

    def write_out(self, folder: Path, merged: Collection[str], conflicts: Collection[str]) -> None:
        """Writes files into a folder as a checkout would, and those in conflict with markers."""
        self.run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", lines=merged)
        if conflicts:
            there = replace(self, env={"GIT_WORK_TREE": str(folder), "GIT_LITERAL_PATHSPECS": "1"})
            there.run("checkout", "--merge", "--pathspec-from-file=-", "--pathspec-file-nul", lines=conflicts)

    def apply(self, patch: bytes) -> list[str]:
        """Merges a patch into the index alone, and returns the paths in conflict."""
        try:
            self.run("apply", "--cached", "--3way", "--whitespace=nowarn", data=patch)
        except Fault:
            unmerged = self.fields("ls-files", "--unmerged", "-z")
            if not unmerged:
                raise
            return sorted({line.partition("\t")[2] for line in unmerged})
        return []

    def filters(self, paths: Iterable[str]) -> dict[str, str]:
        fields = self.fields("check-attr", "-z", "--stdin", "filter", lines=paths)
        return dict(zip(fields[::3], fields[2::3], strict=True))


@contextmanager
def _index(store: Path, cwd: Path, env: Mapping[str, str], as_user: bool = False) -> Iterator[ScratchIndex]:
    """A new one each time, so that a crash leaves no lock in the way."""
    with tempfile.TemporaryDirectory(dir=store) as folder:
        yield ScratchIndex(Path(folder, "index"), cwd, env, as_user)


def source_tree(store: Path, source: Path, head: str) -> str:
    """The user's folder as their own git would commit it, filters included. Only the store is written."""
    objects = {"GIT_OBJECT_DIRECTORY": str(store / "objects")}
    with UsersGit(source).safe_filters() as config, _index(store, source, objects, as_user=True) as plain:
        index = replace(plain, config=config)
        try:
            present, absent = _uncommitted(source, config)
            index.run("read-tree", head)
            return index.tree(present, absent)
        except GitFailed as failure:
            raise Fault(
                "Cannot take your uncommitted changes along. "
                f"With --ref HEAD the clone goes without them.\n{failure}"
            ) from None


def _uncommitted(source: Path, config: Mapping[str, str]) -> tuple[list[str], set[str]]:
    """The changed files that are there, and those that are gone."""
    status = (
        "status",
        "-z",
        "--porcelain",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=all",
    )
    rules = IgnoreRules(source, outer_rules(source))
    wanted, changed = set(), set()
    for line in os.fsdecode(git(*status, cwd=source, as_user=True, config=config)).split("\0")[:-1]:
        state, path = line[:2], line[3:]
        if not path.endswith("/") and not (state == "??" and rules.cover(path)):
            changed.add(path)
            if state != "D ":  # `git rm --cached` leaves the file
                wanted.add(path)
    present = files_among(source, wanted)
    return present, changed.difference(present)


def clone_tree(
    store: Path, work: Path, start: str, large: LargeFiles, added: Iterable[str] = ()
) -> tuple[str, list[str]]:
    """The tree of the clone's files that `start` holds or that are `added`, and those taken into it.

    Git reads only the store's settings, so no filter runs, and a file that one would encrypt is not taken.
    """
    with _index(store, store, {"GIT_DIR": str(store), "GIT_WORK_TREE": str(work)}) as index:
        latest = store / "latest-index"  # spares reading unchanged files again
        if latest.exists():
            shutil.copy2(latest, index.file)
        else:
            index.run("read-tree", start)
        listed = index.fields("ls-tree", "-r", "-z", start)
        modes = {line.partition("\t")[2]: line[:6] for line in listed}
        indexed = set(index.fields("ls-files", "-z"))
        tracked = {path for path, mode in modes.items() if mode != "160000"}
        submodules = tuple(f"{path}/" for path in modes.keys() - tracked)
        new = (path for path in added if not path.startswith(submodules) and ".git" not in path.split("/"))
        present = files_among(work, tracked.union(new))
        filters = index.filters(present)
        taken = [path for path in present if not _ENCRYPTS.search(filters[path])]
        pointers = large.pointers(work, under_lfs(work, filters))
        index.put(pointers)
        gone = {path for path in indexed.difference(present) if f"{path}/" not in submodules}
        tree = index.tree((path for path in taken if path not in pointers), gone)
        index.file.replace(latest)
    return tree, taken


def large_files_in(store: Path, work: Path) -> list[str]:
    """The files of the clone's index that are under an LFS rule. Git reads only the store's settings."""
    index = clones_index(store, work)
    return under_lfs(work, index.filters(files_among(work, index.fields("ls-files", "-z"))))


def clones_index(store: Path, work: Path) -> ScratchIndex:
    return ScratchIndex(
        work / ".git/index", store, {"GIT_DIR": str(store), "GIT_WORK_TREE": str(work)}, False
    )


def under_lfs(work: Path, filters: Mapping[str, str]) -> list[str]:
    return [path for path, name in filters.items() if name == FILTER and not (work / path).is_symlink()]


def with_changes(store: Path, base: str, before: str, after: str) -> str:
    """The tree `base`, with each path that differs between two others as it is in the second."""
    with _index(store, store, {}) as index:
        return index.tree_with(base, index.changes(before, after))


def files_among(root: Path, paths: Iterable[str]) -> list[str]:
    """Those that are files or links, and lie behind no link."""
    top, paths = root.resolve(), sorted(paths)
    folders = {parent(path) for path in paths}
    for folder in {step for each in folders for step in lineage(each)} | {""}:
        if (top / folder / ".gitattributes").is_fifo():  # git would wait on it for ever
            raise Fault(f"Cannot commit, because {shown(folder)}.gitattributes is a named pipe. Delete it.")
    real = {folder for folder in folders if Path(os.path.realpath(top / folder)) == top / folder}
    return [
        path
        for path in paths
        if parent(path) in real and (os.path.isfile(f"{top}/{path}") or os.path.islink(f"{top}/{path}"))
    ]
