"""An isolated session's own clone, and the commits that hand its work back.

Commits are made in a bare repository that only the service writes; the clone borrows its objects.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.failures import Fault
from app.core.prompts import paragraphs
from app.core.text import clean
from app.workspace.disk import disk_errors, drafted
from app.workspace.entries import shown
from app.workspace.git import git, git_line, git_paths
from app.workspace.globs import Globs
from app.workspace.ignoring import IgnoreRules, outer_rules
from app.workspace.interface import Published
from app.workspace.layout import Layout
from app.workspace.ledger import Ledger, open_ledger
from app.workspace.remotes import git_with_remote
from app.workspace.rules import lineage
from app.workspace.staging import clone_tree, source_tree, with_changes

_START = "refs/autopilot/start"  # the commit before the first turn
_HANDED_BACK = "refs/autopilot/handed-back"
_IDENTITY = {"user.name": "Autopilot", "user.email": "autopilot@localhost"}


class Clone:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._store = layout.repository
        self._baseline = self._store / "baseline.json"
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
                if layout.source:
                    _take_ignored(layout.source, work, Globs(layout.options.copy))

    def record_baseline(self) -> None:
        """What `copy` and `setup` left may be secret, and no reviewer sees it, so commits leave it out."""
        if not self._baseline.exists():
            draft = self._baseline.with_suffix(".draft")
            tip = self._refs()[self._ref]
            draft.write_text(json.dumps([tip, *clone_tree(self._store, self._layout.work, tip)]))
            draft.replace(self._baseline)

    def commit(self, message: str) -> None:
        """Commit the clone as it now is, but for what no diff has shown."""
        if not self._baseline.exists():  # no run has begun
            return
        tree, held_back = self._tree()
        note = f"Left out, since no diff showed them: {', '.join(map(shown, held_back[:20]))}"
        _commit(self._store, self._ref, tree, paragraphs(message, note if held_back else ""))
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

    def has_uncommitted_work(self) -> bool:
        if not (self._baseline.exists() and self._layout.work.exists()):
            return False
        tree, held_back = self._tree()
        return bool(held_back) or tree != git_line("rev-parse", f"{self._ref}^{{tree}}", cwd=self._store)

    @disk_errors("read the clone")
    def _tree(self) -> tuple[str, list[str]]:
        """The tree to commit, and the paths that it leaves out although no rule ignores them."""
        start, before, ignored_at_first = json.loads(self._baseline.read_text())
        work = self._layout.work
        with open_ledger(self._layout.ledger) as ledger:
            unseen = _unseen(ledger, ignored_at_first)
        now, left_out = clone_tree(self._store, work, start, unseen)
        rules = IgnoreRules(work, outer_rules(work))
        held_back = sorted(path for path in unseen.intersection(left_out) if not rules.cover(path))
        return with_changes(self._store, start, before, now), held_back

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
            _commit(store, self._ref, source_tree(store, layout.source, start), "Uncommitted changes")
        git("update-ref", _START, self._ref, cwd=store)

    def _refs(self) -> dict[str, str]:
        listing = ("for-each-ref", "--format=%(refname) %(objectname)", self._ref, "refs/autopilot")
        return dict(line.split() for line in git_line(*listing, cwd=self._store).splitlines())


def _unseen(ledger: Ledger, ignored_at_first: list[str]) -> set[str]:
    """The files and folders whose content diffs keep back, since it may be secret."""
    unseen = set(ignored_at_first)
    for edit in (row.edit for row in ledger.rows()):
        if edit.after and (edit.ignored or (not edit.before and ledger.is_secret(edit.after))):
            unseen.add(edit.after.within or edit.path)
        elif edit.after:
            unseen.difference_update(lineage(edit.path))
    return unseen


def _commit(store: Path, ref: str, tree: str, message: str) -> None:
    parent, parents_tree = git_line("rev-parse", ref, f"{ref}^{{tree}}", cwd=store).split()
    if tree != parents_tree:
        feed = [clean(message).encode()]
        commit = git("commit-tree", "-p", parent, tree, cwd=store, feed=feed, config=_IDENTITY)
        git("update-ref", ref, commit.decode().strip(), parent, cwd=store)


def _take_ignored(source: Path, work: Path, wanted: Globs) -> None:
    """The source's rules that a clone does not get, and the wanted ones of its ignored files."""
    outer = outer_rules(source)
    (work / ".git" / "info").mkdir(exist_ok=True)
    with (work / ".git" / "info" / "exclude").open("a", errors="surrogateescape") as file:
        file.writelines(f"{text}\n" for _, text in reversed(outer))
    untracked = git_paths("ls-files", "--others", cwd=source) if wanted else []
    for path in filter(IgnoreRules(source, outer).cover, filter(wanted.match, untracked)):
        target = work / path
        if not path.endswith("/") and target.parent.resolve().is_relative_to(work.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(source / path, target, follow_symlinks=False)
