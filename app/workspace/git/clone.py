"""An isolated session's own clone, and the commits of its work.

Commits are made in a bare repository that only the service writes; the clone borrows its objects.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from app.core.commits.message import with_note
from app.core.failures import Conflict, Fault, Stopped
from app.core.prompts import paragraphs
from app.disk import disk_errors, drafted, save_json
from app.workspace.git.command import git, git_line, git_paths
from app.workspace.git.copies import borrow
from app.workspace.git.ignored_work import ignored_work
from app.workspace.git.large_files import LargeFiles
from app.workspace.git.publish import is_published, publish_branch
from app.workspace.git.staging import clone_tree, clones_index, large_files_in, with_changes
from app.workspace.git.store import add_commit, fill_store
from app.workspace.git.submodules import check_out_submodules, pinned_commits
from app.workspace.interface import Published
from app.workspace.layout import START, Layout
from app.workspace.snapshots.entries import net, same, some_of
from app.workspace.snapshots.globs import Globs
from app.workspace.snapshots.ignoring import IgnoreRules, outer_rules
from app.workspace.snapshots.store import open_store


class Clone:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._store = layout.repository
        self._baseline = self._store / "baseline.json"
        self._branch = f"autopilot/{layout.session_id}"
        self._ref = f"refs/heads/{self._branch}"
        self._large = LargeFiles(self._store, layout.source)

    def create(self, stop: Event) -> None:
        if not self._store.exists():
            with drafted(self._store) as store:
                fill_store(self._layout, store, self._ref, stop)
        if not self._layout.work.exists():
            self.check_out(stop)

    def check_out(self, stop: Event, commit: str | None = None) -> None:
        """Make the folder that the agent works in, at the last commit unless another is named."""
        layout = self._layout
        with drafted(layout.work) as work:
            borrow(self._store, work, self._ref)
            git("reset", "-q", "--hard", commit or "HEAD", cwd=work)
            self._large.fill(work, self._hide_large_files(work))
            check_out_submodules(self._store, work, None if layout.options.ref else layout.source)
            if layout.source:
                _take_ignored(layout.source, work, Globs(layout.options.copy), stop)

    def last_and_first_commit(self) -> list[str]:
        """Just one, if the session has committed nothing."""
        refs = self._refs()
        return list(dict.fromkeys((refs[self._ref], refs[START])))

    def committed_files(self) -> set[str]:
        return self._files_in(self._ref)

    def submodules(self) -> tuple[str, ...]:
        """Each with a slash at its end."""
        return tuple(f"{path}/" for path in pinned_commits(self._store, self._ref))

    def is_set_up(self) -> bool:
        return self._baseline.exists()

    def record_baseline(self) -> None:
        """What `setup` changed may be secret, and no reviewer sees it, so commits leave it out."""
        if not self._baseline.exists():
            tip = self._refs()[self._ref]
            tree, _ = clone_tree(self._store, self._layout.work, tip, self._large)
            save_json(self._baseline, [tip, tree])

    def commit(self, turn: int, message: str) -> str:
        """Commit the clone as it now is. Returns how that differs from what the turn's runs wrote."""
        if not self._baseline.exists():  # no run has begun
            return ""
        rules = self._rules()
        tree, left_out = self._tree(rules)
        known, submodules = self._files_in(tree).union(left_out), self.submodules()
        strays = {path for path in rules.files_besides(known) if not path.startswith(submodules)}
        with open_store(self._layout.snapshots) as snapshots:
            rows = snapshots.rows(turn, turn)
        written = {edit.path: edit for edit in net(row.edit for row in rows if row.author != "check")}
        latest = {row.edit.path: row for row in rows if not (row.edit.ignored or same(*row.edit[1:]))}
        rewritten = [path for path, row in latest.items() if row.author == "check" and path in written]
        changed = self._changed_in(tree)
        missing = [
            path
            for path, edit in written.items()
            if path in left_out and not (left_out[path] and edit.within)
        ]
        note = paragraphs(
            _named("Not in the commit, being ignored, in a submodule or meant to be encrypted", missing),
            _named("Not in the commit, as only setup or a check made them", strays),
            _named("Changed by a check after a run wrote them", rewritten),
            _named("In the commit, though no run of this turn wrote them", set(changed) - written.keys()),
        )
        add_commit(self._layout, self._store, self._ref, tree, with_note(message, note))
        # So that `git status` in the clone is right. Neither command runs anything from its settings.
        tip, git_dir = self._refs()[self._ref], self._layout.work / ".git"
        with suppress(Fault):
            git(
                "read-tree", "-i", "--reset", tip, cwd=self._store, env={"GIT_INDEX_FILE": f"{git_dir}/index"}
            )
            git("update-ref", self._ref, tip, cwd=git_dir, env={"GIT_DIR": str(git_dir)})
            if self._large.any_kept():
                self._hide_large_files(self._layout.work)
        return note

    def publish(self, note: str, stop: Event) -> Published | None:
        """Hand the branch back. None if there is neither a commit nor a note."""
        refs = self._refs()
        tip = refs[self._ref]
        if tip == refs[START]:
            return Published(None, None, note) if note else None
        wanted = self._layout.options.branch or self._branch
        branch = publish_branch(self._layout, wanted, tip, stop)
        moved = f"{wanted} has someone else's commits, so this is on {branch}."
        return Published(branch, tip, paragraphs(note, "" if branch == wanted else moved))

    def refuse_to_lose_work(self) -> None:
        """Raises Conflict, naming all of which the clone holds the only copy."""
        if losses := [*self._unpublished_commit(), *self._uncommitted_work()]:
            raise Conflict(" ".join([*losses, "Or force the deletion."]))

    def _unpublished_commit(self) -> Iterator[str]:
        if not self._store.exists():
            return
        refs = self._refs()
        tip = refs[self._ref]
        if tip != refs[START] and not is_published(self._layout, tip):
            yield f"The session's clone holds the only copy of commit {tip[:12]}."
            yield f"Fetch it from {self._store}."

    def _uncommitted_work(self) -> Iterator[str]:
        work = self._layout.work
        if not (self._baseline.exists() and work.exists()):
            return
        rules = self._rules()
        tree, left_out = self._tree(rules)
        with open_store(self._layout.snapshots) as snapshots:
            rows = snapshots.rows()
        ignored = {path for path, is_ignored in left_out.items() if is_ignored}
        changed = self._changed_in(tree)
        if paths := {*changed, *left_out.keys() - ignored, *ignored_work(work, rules, rows, ignored)}:
            yield f"The session's clone holds work that is in no commit: {some_of(paths)}."
            yield f"Copy what you need from {work}."

    @disk_errors("read the clone")
    def _tree(self, rules: IgnoreRules) -> tuple[str, dict[str, bool]]:
        """The tree to commit; and the runs' files that it leaves out, each with whether a rule ignores it.

        A new file goes in only if a diff has shown it: any other may be secret, or a check's litter.
        """
        start, before = json.loads(self._baseline.read_text())
        work = self._layout.work
        with open_store(self._layout.snapshots) as snapshots:
            made = net(row.edit for row in snapshots.rows())
            edits = [edit for edit in made if edit.after and not edit.after.litter]
            seen = {edit.path for edit in edits if not (edit.ignored or snapshots.copies_secret(edit))}
        ignored = {edit.path: rules.cover(edit.path) for edit in edits if os.path.lexists(work / edit.path)}
        committed = self._files_in(self._ref)  # as in git, a later rule does not untrack these
        added = (path for path in seen if path in committed or not ignored.get(path))
        now, files = clone_tree(self._store, work, start, self._large, added)
        left_out = {path: ignored[path] for path in ignored.keys() - files}
        return with_changes(self._store, start, before, now), left_out

    @disk_errors("read the clone")
    def _rules(self) -> IgnoreRules:
        return IgnoreRules(self._layout.work, outer_rules(self._layout.work))

    def _hide_large_files(self, work: Path) -> list[str]:
        """From `git status` in the clone, which has no filter to compare them with their pointers."""
        if paths := large_files_in(self._store, work):
            clones_index(self._store, work).run(
                "update-index", "--assume-unchanged", "-z", "--stdin", lines=paths
            )
        return paths

    def _changed_in(self, tree: str) -> list[str]:
        """Since the last commit."""
        return git_paths("diff-tree", "-r", "--name-only", self._ref, tree, cwd=self._store, as_user=False)

    def _files_in(self, tree: str) -> set[str]:
        return set(git_paths("ls-tree", "-r", "--name-only", tree, cwd=self._store, as_user=False))

    def _refs(self) -> dict[str, str]:
        listing = ("for-each-ref", "--format=%(refname) %(objectname)", self._ref, START)
        return dict(line.split() for line in git_line(*listing, cwd=self._store).splitlines())


def _named(heading: str, paths: Collection[str]) -> str:
    return f"{heading}: {some_of(paths)}" if paths else ""


def _take_ignored(source: Path, work: Path, wanted: Globs, stop: Event) -> None:
    """The source's rules that a clone does not get, and the wanted ones of its ignored files."""
    outer = outer_rules(source)
    (work / ".git" / "info").mkdir(exist_ok=True)
    with (work / ".git" / "info" / "exclude").open("a", errors="surrogateescape") as file:
        file.writelines(f"{text}\n" for _, text in reversed(outer))
    untracked = git_paths("ls-files", "--others", cwd=source) if wanted else []
    for path in filter(IgnoreRules(source, outer).cover, filter(wanted.match, untracked)):
        if stop.is_set():
            raise Stopped
        target = work / path
        if not path.endswith("/") and target.parent.resolve().is_relative_to(work.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(source / path, target, follow_symlinks=False)
