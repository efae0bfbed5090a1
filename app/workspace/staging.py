"""Turns a folder into a git tree, with git's own conversions such as line endings.

Git is told each path. `git add` would enter nested repositories and run what their settings name.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.core.failures import Fault
from app.workspace.entries import shown
from app.workspace.git import git, git_paths
from app.workspace.ignoring import IgnoreRules, outer_rules
from app.workspace.rules import lineage

_PLAIN_INDEX = dict.fromkeys(("core.splitIndex", "core.sparseCheckout", "core.safecrlf"), "false")


@dataclass(frozen=True)
class _Index:
    file: Path
    cwd: Path
    env: Mapping[str, str]
    as_user: bool

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        env = {"GIT_INDEX_FILE": str(self.file), **self.env}
        feed = (os.fsencode(line) + b"\0" for line in lines)
        output = git(*arguments, cwd=self.cwd, feed=feed, as_user=self.as_user, config=_PLAIN_INDEX, env=env)
        return os.fsdecode(output)

    def tree(self, present: Iterable[str], absent: Iterable[str]) -> str:
        self.run("update-index", "--force-remove", "-z", "--stdin", lines=absent)
        self.run("update-index", "--add", "--replace", "-z", "--stdin", lines=present)
        return self.run("write-tree").strip()


@contextmanager
def _index(store: Path, cwd: Path, env: Mapping[str, str], as_user: bool = False) -> Iterator[_Index]:
    """A new one each time, so that a crash leaves no lock in the way."""
    with tempfile.TemporaryDirectory(dir=store) as folder:
        yield _Index(Path(folder, "index"), cwd, env, as_user)


def source_tree(store: Path, source: Path, head: str) -> str:
    """The user's folder as their own git would commit it, filters included. Only the store is written."""
    status = ("status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    rules, top = IgnoreRules(source, outer_rules(source)), source.resolve()
    present, changed = set(), set()
    for line in git_paths(*status, cwd=source):
        state, path = line[:2], line[3:]
        if not path.endswith("/") and not (state == "??" and rules.cover(path)):
            changed.add(path)
            if state != "D " and _is_file(top / path):  # `git rm --cached` leaves the file
                present.add(path)
    with _index(store, source, {"GIT_OBJECT_DIRECTORY": str(store / "objects")}, as_user=True) as index:
        index.run("read-tree", head)
        return index.tree(sorted(present), changed - present)


def clone_tree(store: Path, work: Path, start: str, withheld: Iterable[str] = ()) -> tuple[str, list[str]]:
    """The clone's tree, and the ignored paths that it leaves out. `withheld` paths count as ignored.

    Git reads only the store's settings, so no filter runs.
    """
    with _index(store, store, {"GIT_DIR": str(store), "GIT_WORK_TREE": str(work)}) as index:
        latest = store / "latest-index"  # spares reading unchanged files again
        if latest.exists():
            shutil.copy2(latest, index.file)
        else:
            index.run("read-tree", start)
        listed = index.run("ls-tree", "-r", "-z", start) + index.run("ls-files", "--stage", "-z")
        modes = {line.partition("\t")[2]: line[:6] for line in listed.split("\0")[:-1]}
        submodules = {path for path, mode in modes.items() if mode == "160000"}
        present, ignored = _walk(work, modes.keys() - submodules, submodules, set(withheld))
        tree = index.tree(present, modes.keys() - submodules - set(present))
        index.file.replace(latest)
    return tree, ignored


def with_changes(store: Path, base: str, before: str, after: str) -> str:
    """The tree `base`, with each path that differs between two others as it is in the second."""
    with _index(store, store, {}) as index:
        index.run("read-tree", base)
        fields = index.run("diff-tree", "-r", "-z", before, after).split("\0")[:-1]
        changes = zip(map(str.split, fields[::2]), fields[1::2], strict=True)
        entries = (f"{mode} {name}\t{path}" for (_, mode, _, name, _), path in changes)
        index.run("update-index", "-z", "--index-info", lines=entries)
        return index.run("write-tree").strip()


def _walk(
    work: Path, files: set[str], submodules: set[str], withheld: set[str]
) -> tuple[list[str], list[str]]:
    rules = IgnoreRules(work, outer_rules(work))
    tracked = {step for path in files for step in lineage(path)}
    present, left_out, waiting = [], [], [("", False)]
    while waiting:
        folder, within = waiting.pop()
        for entry in list(os.scandir(work / folder)):
            is_folder = entry.is_dir(follow_symlinks=False)
            path = folder + entry.name + "/" * is_folder
            if entry.name == ".git" or (is_folder and path[:-1] in submodules):
                continue
            ignored = path not in files and (within or path in withheld or rules.ignore(path))
            if entry.name == ".gitattributes" and Path(entry).is_fifo():  # git would wait on it for ever
                raise Fault(f"Cannot commit, because {shown(path)} is a named pipe. Delete it.")
            if ignored and path not in tracked:
                left_out.append(path)
            elif is_folder:
                waiting.append((path, ignored))
            elif entry.is_symlink() or entry.is_file():
                present.append(path)
    return sorted(present), left_out


def _is_file(path: Path) -> bool:
    return Path(os.path.realpath(path.parent)) == path.parent and (path.is_symlink() or path.is_file())
