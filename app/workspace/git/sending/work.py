"""A session's work as git objects, and what it makes of a commit. It leaves the user's index alone."""

import os
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from app.core.failures import Fault
from app.workspace.git.command import GitFailed
from app.workspace.git.staging import ScratchIndex
from app.workspace.git.users_git import UsersGit
from app.workspace.interface import FileEdit, FileSide
from app.workspace.snapshots.merging import merge_text

ABSENT = "000000"
_SUBMODULE = "160000"
_PLAIN_MODES = ("100644", "100755")


class Blob(NamedTuple):
    mode: str
    name: str


type Work = dict[str, tuple[Blob, Blob]]  # each path, before and after


class Applied(NamedTuple):
    tree: str
    clashes: list[str]


def work_between(repository: UsersGit, before: str, after: str) -> Work:
    fields = repository.fields("diff-tree", "-r", "--no-renames", before, after)
    rows = zip((each[1:].split() for each in fields[::2]), fields[1::2], strict=True)
    return {path: (Blob(row[0], row[2]), Blob(row[1], row[3])) for row, path in rows}


def work_of(repository: UsersGit, edits: Sequence[FileEdit]) -> Work:
    """As the user's `git add` would store the files, with their line endings and filters."""
    before = _tree_with(repository, {each.path: each.before for each in edits})
    after = _tree_with(repository, {each.path: each.after for each in edits})
    return work_between(repository, before, after)


def submodules(repository: UsersGit) -> tuple[str, ...]:
    """Each with a slash at its end."""
    listed = repository.fields("ls-tree", "-r", "-d", "HEAD")
    return tuple(f"{each.partition('\t')[2]}/" for each in listed if each.startswith(_SUBMODULE))


def apply(repository: UsersGit, work: Work, commit: str) -> Applied:
    listed = (each.partition("\t") for each in repository.fields("ls-tree", "-r", commit))
    there = {path: Blob(*entry.split()[::2]) for entry, _, path in listed if path in work}
    merged = {}
    for path, (before, after) in work.items():
        absent = Blob(ABSENT, "0" * len(after.name))
        merged[path] = _merged(repository, before, after, there.get(path, absent))
    with scratch_index(repository) as index:
        tree = index.tree_with(commit, {path: " ".join(blob) for path, blob in merged.items() if blob})
        displaced = index.changes(commit, tree).keys() - work.keys()  # by a file where a folder is
    return Applied(tree, sorted({*displaced, *(path for path, blob in merged.items() if not blob)}))


@contextmanager
def scratch_index(repository: UsersGit) -> Iterator[ScratchIndex]:
    """With an empty work tree of its own."""
    with tempfile.TemporaryDirectory() as name, repository.safe_filters() as config:
        (files := Path(name, "files")).mkdir()
        env = {"GIT_DIR": repository.git_dir, "GIT_WORK_TREE": str(files)}
        yield ScratchIndex(Path(name, "index"), files, env, as_user=True, config=config)


def _tree_with(repository: UsersGit, files: Mapping[str, FileSide | None]) -> str:
    present = {path: side for path, side in files.items() if side}
    with scratch_index(repository) as index:
        for path, side in present.items():
            _write(index.cwd, path, side)
        index.run("read-tree", "HEAD")
        try:
            return index.tree(present, files.keys() - present.keys())
        except GitFailed as failure:
            raise Fault(f"Nothing was sent. Commit and push this work yourself, since {failure}") from None


def _write(root: Path, path: str, side: FileSide) -> None:
    file = root / path
    if not file.parent.resolve().is_relative_to(root.resolve()):
        raise Fault(f"{path} lies behind a link, so it cannot be committed.")
    file.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(side.mode):
        file.symlink_to(os.fsdecode(side.content))
    else:
        with file.open("xb") as opened:
            opened.write(side.content)
        file.chmod(0o700 if side.mode & stat.S_IXUSR else 0o600)


def _merged(repository: UsersGit, before: Blob, after: Blob, there: Blob) -> Blob | None:
    """None if the change does not fit what is there."""
    if there in (before, after):
        return after
    if not all(each.mode in _PLAIN_MODES for each in (before, after, there)):
        return None
    mode = there.mode if before.mode == after.mode else after.mode
    if before.name == after.name or there.name in (before.name, after.name):
        return Blob(mode, there.name if before.name == after.name else after.name)
    texts = [repository.run("cat-file", "blob", each.name) for each in (before, after, there)]
    text, is_clean = (b"", False) if any(b"\0" in each for each in texts) else merge_text(*texts)
    if not is_clean:
        return None
    return Blob(mode, repository.run("hash-object", "-w", "--stdin", feed=[text]).decode().strip())
