"""An isolated session's own clone, and the commits that hand its work back.

Commits are made in a bare repository that only the service writes; the clone borrows its objects.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.failures import Fault
from app.core.text import clean
from app.workspace import fast_import
from app.workspace.disk import drafted
from app.workspace.git import git, git_line, git_paths
from app.workspace.globs import Globs
from app.workspace.ignoring import outer_rules
from app.workspace.interface import Published
from app.workspace.layout import Layout
from app.workspace.remotes import git_with_remote

_START = "refs/autopilot/start"  # the commit before the first turn
_HANDED_BACK = "refs/autopilot/handed-back"
_DRAFT = "refs/autopilot/draft"


class Clone:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._store = layout.repository
        self._branch = f"autopilot/{layout.session_id}"
        self._ref = f"refs/heads/{self._branch}"

    def create(self, stop: Event) -> None:
        layout = self._layout
        if not self._store.exists():
            with drafted(self._store) as store:
                self._fetch(store, stop)
        if not layout.work.exists():
            with drafted(layout.work) as work:
                git("clone", "-q", "--shared", "-b", self._branch, self._store, work, cwd=work, stop=stop)
                if layout.source and layout.options.copy:
                    _copy_ignored(layout.source, work, Globs(layout.options.copy))

    def commit(self, paths: Iterable[str], message: str) -> None:
        """Commit these paths as they now are in the clone."""
        _commit(self._store, self._ref, self._layout.work, paths, message)
        # So that `git status` in the clone is right. Neither command runs anything from its settings.
        tip, git_dir = self._refs()[self._ref], self._layout.work / ".git"
        with suppress(Fault):
            git(
                "read-tree", "-i", "--reset", tip, cwd=self._store, env={"GIT_INDEX_FILE": f"{git_dir}/index"}
            )
            git("update-ref", self._ref, tip, cwd=git_dir, env={"GIT_DIR": str(git_dir)})

    def publish(self) -> Published | None:
        """Hand the branch back. None while the session has committed nothing."""
        layout, refs = self._layout, self._refs()
        tip = refs[self._ref]
        if tip == refs[_START]:
            return None
        if layout.source:
            only_the_ref = ("--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")
            spec = f"+{self._ref}:refs/remotes/{self._branch}"
            git("fetch", "-q", *only_the_ref, self._store, spec, cwd=layout.source, as_user=True)
        elif layout.options.push and refs.get(_HANDED_BACK) != tip:
            url = layout.options.workspace
            push = ("push", "-q", "--no-follow-tags", url, f"{self._ref}:{self._ref}")
            git_with_remote(layout.settings, url, *push, cwd=self._store)
            git("update-ref", _HANDED_BACK, tip, cwd=self._store)
        return Published(self._branch, tip)

    def only_copy(self) -> str | None:
        """The last commit, if it would be lost with the clone."""
        if not self._store.exists():
            return None
        refs, source = self._refs(), self._layout.source
        tip = refs[self._ref]
        if tip in (refs[_START], refs.get(_HANDED_BACK)):
            return None
        with suppress(Fault):
            if source and git_line("for-each-ref", "--count=1", "--contains", tip, cwd=source, as_user=True):
                return None
        return tip

    def _fetch(self, store: Path, stop: Event) -> None:
        layout, options = self._layout, self._layout.options
        command = ("clone", "-q", "--bare", "--template=", "--", options.workspace, store)
        if layout.source:
            git(*command, cwd=store, as_user=True, stop=stop)
        else:
            git_with_remote(layout.settings, options.workspace, *command, cwd=store, stop=stop)
        wanted = options.ref or "HEAD"
        try:
            resolve = ("rev-parse", "--verify", "--end-of-options", f"{wanted}^{{commit}}")
            start = git_line(*resolve, cwd=layout.source or store, as_user=layout.source is not None)
        except Fault:
            fix = "Name another ref." if options.ref else "Make a first commit."
            raise Fault(f"{options.workspace} has no commit named {wanted!r}. {fix}") from None
        git("update-ref", self._ref, start, cwd=store)
        if layout.source and options.ref is None:
            _commit(store, self._ref, layout.source, _uncommitted(layout.source), "Uncommitted changes")
        git("update-ref", _START, self._ref, cwd=store)

    def _refs(self) -> dict[str, str]:
        listing = ("for-each-ref", "--format=%(refname) %(objectname)", self._ref, "refs/autopilot")
        return dict(line.split() for line in git_line(*listing, cwd=self._store).splitlines())


def _commit(store: Path, ref: str, folder: Path, paths: Iterable[str], message: str) -> None:
    parent = git_line("rev-parse", ref, cwd=store)
    files = _files(folder.resolve(), sorted(set(paths)))
    stream = (part for each in (fast_import.commit(_DRAFT, clean(message), parent), files) for part in each)
    git("fast-import", "--quiet", "--force", "--date-format=now", cwd=store, feed=stream)
    commit, *trees = git_line(
        "rev-parse", _DRAFT, f"{_DRAFT}^{{tree}}", f"{parent}^{{tree}}", cwd=store
    ).split()
    if trees[0] != trees[1]:
        git("update-ref", ref, commit, parent, cwd=store)


def _files(folder: Path, paths: list[str]) -> Iterator[bytes]:
    """Sorted paths put a file's deletion before the files of a folder that took its name."""
    for path in paths:
        file = folder / path
        behind_link = Path(os.path.realpath(file.parent)) != file.parent
        mode = 0 if behind_link or not os.path.lexists(file) else file.lstat().st_mode
        if fast_import.git_can_hold(path, mode):
            content = os.readlink(bytes(file)) if file.is_symlink() else file.read_bytes()
            yield from fast_import.write(path, mode, content)
        elif ".git" not in path.lower().split("/"):
            yield fast_import.delete(path)


def _uncommitted(source: Path) -> list[str]:
    status = ("status", "--porcelain", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    return [line[3:] for line in git_paths(*status, cwd=source) if not line.endswith("/")]


def _copy_ignored(source: Path, work: Path, wanted: Globs) -> None:
    ignored = git_paths("ls-files", "--others", "--ignored", "--exclude-standard", cwd=source)
    for path in filter(wanted.match, ignored):
        target = work / path
        if not path.endswith("/") and target.parent.resolve().is_relative_to(work.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(source / path, target, follow_symlinks=False)
    # The source may ignore them by rules that a clone does not get.
    (work / ".git" / "info").mkdir(exist_ok=True)
    with (work / ".git" / "info" / "exclude").open("a", errors="surrogateescape") as rules:
        rules.writelines(f"{each}\n" for _, each in outer_rules(source))
