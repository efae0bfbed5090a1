"""Which remote gets the branch, and which of its branches the work is meant for."""

import os
from dataclasses import dataclass

from app.core.failures import Fault
from app.workspace.git.command import GitFailed
from app.workspace.git.publish import NARROW_FETCH
from app.workspace.git.users_git import UsersGit

_HEADS = "refs/heads/"


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    branches: dict[str, str]  # each with its commit, as the server has them now
    default: str


class Destination:
    """From a fork, the branch goes to `fork` and the request to `base`. Otherwise they are the same."""

    def __init__(self, repository: UsersGit) -> None:
        self._git = repository
        names = repository.line("remote").split()
        if not names:
            raise Fault(
                "The repository has no remote, so nothing was sent. "
                "Add one with `git remote add origin URL`, push your branch to it, and run this again."
            )
        self._current = current = repository.answer("symbolic-ref", "-q", "HEAD").removeprefix(_HEADS)
        keys = (f"branch.{current}.remote", f"branch.{current}.pushremote", "remote.pushdefault")
        tracked, *for_pushes = map(repository.setting, keys)
        base = next((each for each in ("upstream", tracked, "origin") if each in names), None)
        if base is None and len(names) > 1:
            raise Fault(
                f"It is unclear which remote to use: {', '.join(names)}. "
                "Push your branch with `git push -u REMOTE HEAD`, and run this again."
            )
        self.base = self._ask(base or names[0])
        own = "origin" if base == "upstream" else ""
        fork = next((each for each in (*for_pushes, own) if each in names), self.base.name)
        self.fork = self.base if fork == self.base.name else self._ask(fork)

    def target(self, start: str, ref: str | None) -> str:
        """Of the default branch, the user's own and `ref`, the one that lacks the least of `start`."""
        base = self.base
        tracked = self._git.setting(f"branch.{self._current}.merge").removeprefix(_HEADS)
        named = (ref or "").removeprefix(f"{base.name}/")
        usual = base.default or next((each for each in ("main", "master") if each in base.branches), "")
        choices = [
            each for each in dict.fromkeys((named, usual, tracked, self._current)) if each in base.branches
        ]
        if not choices:
            raise Fault(
                f"{base.name} has no branch to compare the work with, so nothing was sent. "
                f"Push yours with `git push -u {base.name} HEAD`, and run this again."
            )
        return min(
            choices,
            key=lambda it: int(self._git.line("rev-list", "--count", start, f"^{self.tip(base, it)}")),
        )

    def tip(self, remote: Remote, branch: str) -> str:
        """Fetches it if need be, and moves none of the user's refs."""
        commit = remote.branches[branch]
        if not self._git.answer("rev-parse", "-q", "--verify", f"{commit}^{{commit}}"):
            self._git.run(*NARROW_FETCH, "--refmap=", "--", remote.name, _HEADS + branch)
        return commit

    def _ask(self, name: str) -> Remote:
        try:
            listing = self._git.run("ls-remote", "--symref", "--", name, "HEAD", f"{_HEADS}*")
        except GitFailed as failure:
            raise Fault(
                f"Cannot reach {name}, so nothing was sent. "
                f"Run this again once `git fetch {name}` works.\n{failure}"
            ) from None
        rows = [line.split("\t") for line in os.fsdecode(listing).splitlines()]
        default = next((it for it, ref in rows if ref == "HEAD" and it.startswith("ref: ")), "")
        branches = {
            ref.removeprefix(_HEADS): it for it, ref in rows if ref.startswith(_HEADS) and " " not in it
        }
        # `insteadOf` may lead from a short form to the host, or from the host to a mirror.
        written = self._git.setting(f"remote.{name}.url")
        url = (
            written if "://" in written or "@" in written else self._git.line("remote", "get-url", "--", name)
        )
        return Remote(name, url, branches, default.removeprefix(f"ref: {_HEADS}"))
