"""Makes one commit of what is new in a session's work, and pushes it. All that can refuse comes first."""

from dataclasses import dataclass, replace
from typing import Protocol

from app.core.commits.message import CommitMessage
from app.core.commits.style import branch_name
from app.core.failures import Fault
from app.workspace.git.command import GitFailed
from app.workspace.git.publish import refusal_in
from app.workspace.git.sending.dependence import needs_of
from app.workspace.git.sending.destination import Destination
from app.workspace.git.sending.record import Record, Sent
from app.workspace.git.sending.work import Work, apply, scratch_index, work_between
from app.workspace.git.users_git import UsersGit
from app.workspace.snapshots.entries import some_of


class SessionWork(Protocol):
    session_id: str
    ref: str | None
    last_turn: int
    not_approved: str | None  # why
    clone_tip: str | None  # None for work in the user's folder

    def start(self) -> str:
        """The commit that the work was done on."""

    def after(self, turn: int) -> Work: ...

    def message(self, after_turn: int) -> CommitMessage: ...


@dataclass(frozen=True)
class Draft:
    """A commit that is not made yet."""

    parent: str
    tree: str
    after_turn: int


class Branch:
    def __init__(self, repository: UsersGit, work: SessionWork, name: str | None, is_draft: bool) -> None:
        self._git, self._work, self._name, self._is_draft = repository, work, name, is_draft
        if name and repository.answer("check-ref-format", "--branch", name) != name:
            raise Fault(f"{name!r} cannot be a branch's name. Try one like fix-empty-input.")
        self.destination = Destination(repository)
        self._record = Record(repository.common_dir, work.session_id)
        self._last = self._record.last(self.destination.fork.branches)
        self.earlier = self._last if self._last and name in (None, self._last.branch) else None

    def send(self, was_merged: bool) -> tuple[Sent, CommitMessage | None]:
        """The branch as it now is, and the message of the commit, if one was made."""
        earlier, fork, base = self.earlier, self.destination.fork, self.destination.base
        if earlier and earlier.target in base.branches:
            tip = self.destination.tip(base, earlier.target)
            was_merged |= self._git.answer("merge-base", earlier.commit, tip) == earlier.commit
        if earlier and not was_merged and earlier.branch in fork.branches:
            return self._add_to(earlier)
        if self._name in fork.branches:
            raise Fault(f"{fork.name} already has a branch {self._name}. Name another with --branch.")
        target = self.destination.target(self._work.start(), self._work.ref)
        draft = self._first_draft(target, earlier.turn if earlier and was_merged else 0)
        commit, message = self._commit(draft, target)
        own = self._git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
        taken = {*fork.branches, *base.branches, *own, *([earlier.branch] if earlier and was_merged else [])}
        name = self._name or branch_name(message.subject, taken)
        sent = Sent(name, target, commit, self._work.last_turn, message.subject, message.body)
        self._push(sent, draft)
        return sent, message

    def _first_draft(self, target: str, after_turn: int) -> Draft:
        """On the last pushed commit that the work was done on, or else on the target as it is now."""
        work, base = self._work.after(after_turn), self.destination.base
        tip = self.destination.tip(base, target)
        on_tip = apply(self._git, work, tip)
        if not (on_tip.clashes or work_between(self._git, tip, on_tip.tree)):
            raise Fault(f"{base.name}/{target} has all of the session's work already, so nothing was sent.")
        shared = self._git.answer("merge-base", self._work.start(), tip)
        if shared not in ("", tip) and not after_turn:
            on_shared = apply(self._git, work, shared)
            if not (on_shared.clashes or self._needs(shared, on_shared.tree)):
                return Draft(shared, on_shared.tree, after_turn)
        if on_tip.clashes:
            raise Fault(
                f"The work builds on changes of yours that {base.name}/{target} lacks, in "
                f"{some_of(on_tip.clashes)}. Nothing was sent. {self._way_on()}"
            )
        return Draft(tip, on_tip.tree, after_turn)

    def _add_to(self, earlier: Sent) -> tuple[Sent, CommitMessage | None]:
        """On top of whatever others have pushed to the branch."""
        tip = self.destination.tip(self.destination.fork, earlier.branch)
        applied = apply(self._git, self._work.after(earlier.turn), tip)
        if applied.clashes:
            raise Fault(
                f"The new work does not fit {earlier.branch}, in {some_of(applied.clashes)}. "
                "Nothing was sent. Bring the changes that it builds on into that branch, "
                "or send the session's whole work anew with --branch NAME."
            )
        if not work_between(self._git, tip, applied.tree):
            return earlier, None
        draft = Draft(tip, applied.tree, earlier.turn)
        commit, message = self._commit(draft, earlier.branch)
        sent = replace(earlier, commit=commit, turn=self._work.last_turn)
        self._push(sent, draft)
        return sent, message

    def _needs(self, parent: str, tree: str) -> list[str]:
        return needs_of(self._git, parent, tree, self._work.clone_tip)

    def _way_on(self) -> str:
        if self._work.clone_tip:
            together = f"`autopilot take {self._work.session_id[:8]}` brings the work into your folder"
            return f"Commit and push those, then run this again. Or {together}, to commit both together."
        return "Commit those (`git add -p`), push them and run this again. Or commit both together yourself."

    def _commit(self, draft: Draft, onto: str) -> tuple[str, CommitMessage]:
        if not self._is_draft and (needs := self._needs(draft.parent, draft.tree)):
            raise Fault(
                f"The work uses what you have not pushed to {onto}: {some_of(needs)}. Nothing was sent. "
                f"{self._way_on()} --draft sends the work without them."
            )
        if not self._git.answer("var", "GIT_AUTHOR_IDENT"):
            raise Fault("git does not know who you are. Set user.name and user.email with `git config`.")
        message, why = self._work.message(draft.after_turn), self._work.not_approved
        text = (message.not_approved(why) if why else message).text
        signing = ["-S"] if self._git.answer("config", "--bool", "commit.gpgSign") == "true" else []
        try:
            commit = self._git.run(
                *("commit-tree", *signing, "-p", draft.parent, draft.tree),
                feed=[f"{text}\n".encode()],
                config={"i18n.commitEncoding": "UTF-8"},
            )
        except GitFailed as failure:
            raise Fault(f"Nothing was sent. Run this again once `git commit` works.\n{failure}") from None
        return commit.decode().strip(), message

    def _push(self, sent: Sent, draft: Draft) -> None:
        remote = self.destination.fork.name
        self._record.note(self._last, under_way=sent)
        only_this = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        try:
            if self._has_large_files(draft):  # their upload is otherwise a hook's job
                self._git.run("lfs", "push", remote, sent.commit)
            self._git.run(
                "push", "--porcelain", *only_this, "--", remote, f"{sent.commit}:refs/heads/{sent.branch}"
            )
        except GitFailed as failure:
            said = f"{failure}\n{refusal_in(failure.output)[1]}".rstrip()
            raise Fault(
                f"{remote} did not take {sent.branch}, and no request was opened or changed. "
                f"Mend the cause and run this again. --branch NAME tries another name.\n{said}"
            ) from None
        self._record.note(sent)

    def _has_large_files(self, draft: Draft) -> bool:
        with scratch_index(self._git) as index:
            index.run("read-tree", draft.tree)
            return "lfs" in index.filters(index.changes(draft.parent, draft.tree)).values()
