"""The service's own copy of a repository, and work trees that borrow from it.

Objects are copied as files. Git's transports would refuse a partial clone, and drop remote refs.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from threading import Event

from app.core.failures import Stopped
from app.disk import read_text
from app.sandbox.toolchains.settings import git_quoted
from app.settings import Settings
from app.workspace.git.command import git, git_line, git_paths
from app.workspace.git.remotes import git_with_remote

_KNOWN_REFS = ("refs/heads", "refs/remotes", "refs/tags")
_OTHER_SESSIONS = " refs/remotes/autopilot/"
_SETTINGS = "clone.config"  # what each work tree gets of the original's
_TAKEN_KEYS = re.compile(r"remote\..+\.(url|fetch)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)")
_CREDENTIAL = re.compile(r"(?<=^http://)[^/]*@|(?<=^https://)[^/]*@")
_OBJECTS = ("[0-9a-f][0-9a-f]/[0-9a-f]*", "pack/*.pack", "pack/*.idx", "pack/*.promisor")


def copy_repository(source: Path, store: Path, commit: str, stop: Event) -> None:
    """With its branches, remote refs and tags, and all the files of `commit`."""

    def ask(*arguments: str) -> str:
        return git_line(*arguments, cwd=source, as_user=True)

    common = source / ask("rev-parse", "--git-common-dir")
    if any(common.glob("objects/pack/*.promisor")):
        _complete(source, commit)
    refs = ask("for-each-ref", "--format=%(objectname) %(refname)", *_KNOWN_REFS).split("\n")
    _init(store, common, ask("rev-parse", "--show-object-format"), "--bare")
    counts = ask("-c", "core.quotePath=false", "count-objects", "-v")
    for objects in (common / "objects", *map(source.joinpath, re.findall(r"(?m)^alternate: (.*)", counts))):
        for file in (file for pattern in _OBJECTS for file in objects.glob(pattern)):
            if stop.is_set():
                raise Stopped
            link_or_copy(file, store / "objects" / file.relative_to(objects))
    _write_refs(store, (each for each in refs if _OTHER_SESSIONS not in each))
    settings = (each.partition("\n")[::2] for each in git_paths("config", "--list", "--local", cwd=source))
    _keep_settings(store, (each for each in settings if _TAKEN_KEYS.fullmatch(each[0])))


def clone_url(settings: Settings, url: str, store: Path) -> None:
    git_with_remote(settings, url, "clone", "-q", "--bare", "--template=", "--", url, store, cwd=store)
    listing = ("for-each-ref", "--format=update refs/remotes/origin/%(refname:lstrip=2) %(objectname)")
    git("update-ref", "--stdin", cwd=store, feed=[git(*listing, "refs/heads", cwd=store)])
    fetch = "+refs/heads/*:refs/remotes/origin/*"
    _keep_settings(store, [("remote.origin.url", url), ("remote.origin.fetch", fetch)])


def borrow(store: Path, work: Path, head: str) -> None:
    """Makes `work` a repository with the store's refs, and no files yet. `head` is a ref or a commit."""
    folder = work / ".git"
    _init(work, store, git_line("rev-parse", "--show-object-format", cwd=store))
    (folder / "objects/info/alternates").write_bytes(os.fsencode(store / "objects") + b"\n")
    refs = git_line("for-each-ref", "--format=%(objectname) %(refname)", *_KNOWN_REFS, cwd=store)
    _write_refs(folder, refs.split("\n"))
    (folder / "HEAD").write_text(f"ref: {head}\n" if head.startswith("refs/") else f"{head}\n")
    with (folder / "config").open("ab") as config:
        config.write(os.fsencode(read_text(store / _SETTINGS)))


def link_or_copy(file: Path, target: Path) -> None:
    """For files that never change. The target appears whole or not at all."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(file)
    except OSError:  # another file system
        draft = target.with_name(f"tmp_{os.getpid()}_{target.name}")
        shutil.copyfile(file, draft)
        draft.replace(target)


def _complete(source: Path, commit: str) -> None:
    """Has a partial clone fetch what a checkout of the commit would. A diff asks for it all at once."""
    listing = git("rev-list", "--objects", "--no-walk", "--missing=print", commit, cwd=source, as_user=True)
    if b"\n?" in listing:
        nothing = git_line("hash-object", "-t", "tree", "--stdin", cwd=source, as_user=True)
        git("diff-tree", "-r", "--shortstat", nothing, commit, cwd=source, as_user=True)


def _init(folder: Path, original: Path, object_format: str, *options: str) -> None:
    env = {"GIT_DEFAULT_REF_FORMAT": "files"}
    git("init", "-q", "--template=", f"--object-format={object_format}", *options, cwd=folder, env=env)
    if (original / "shallow").exists():
        shutil.copyfile(original / "shallow", (folder if options else folder / ".git") / "shallow")


def _write_refs(git_folder: Path, lines: Iterable[str]) -> None:
    """In one file: a repository may have thousands of tags."""
    (git_folder / "packed-refs").write_bytes(os.fsencode("".join(f"{each}\n" for each in lines if each)))


def _keep_settings(store: Path, settings: Iterable[tuple[str, str]]) -> None:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        name, _, variable = rest.rpartition(".")
        without_login = _CREDENTIAL.sub("", value)
        lines.append(f"[{section} {git_quoted(name)}]\n\t{variable} = {git_quoted(without_login)}\n")
        if (section, variable) == ("remote", "url"):  # an agent without a sandbox has the user's keys
            lines.append(f"\tpushurl = {os.devnull}\n")
    (store / _SETTINGS).write_bytes(os.fsencode("".join(lines)))
