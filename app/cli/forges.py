"""Pull requests on GitHub and merge requests on GitLab, through the user's own `gh` or `glab`."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

from app.core.failures import Fault
from app.core.text import clip
from app.workspace.git.command import git

TIMEOUT_S = 120
_URL = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://(?:[^/]*@)?(?P<host>\w[\w.-]*)(?P<port>:\d+)?/|(?:[^/@]+@)?(?P<alias>\w[\w.-]*):(?!//)/?)"
    r"(?P<path>[^/]+/.+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Project:
    site: str  # such as https://github.com
    path: str

    @classmethod
    def at(cls, url: str) -> Project | None:
        """None for a remote that is a folder."""
        if not (found := _URL.fullmatch(url)):
            return None
        if found["scheme"] in ("http", "https"):
            return cls(f"{found['scheme']}://{found['host']}{found['port'] or ''}", found["path"])
        return cls(f"https://{_behind_alias(found['host'] or found['alias'])}", found["path"])

    @property
    def host(self) -> str:
        return self.site.partition("://")[2]

    @property
    def url(self) -> str:
        return f"{self.site}/{self.path}"

    @property
    def owner(self) -> str:
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class Request:
    number: str
    url: str
    state: str  # "open", "merged" or "closed"
    is_draft: bool
    body: str


@dataclass(frozen=True)
class Forge(ABC):
    base: Project
    fork: Project
    program: ClassVar[str]
    name: ClassVar[str]
    host_variable: ClassVar[str]

    @abstractmethod
    def find(self, branch: str) -> Request | None:
        """The branch's newest request."""

    @abstractmethod
    def open(self, branch: str, target: str, title: str, body: str, draft: bool) -> str:
        """Returns its address."""

    @abstractmethod
    def update(self, request: Request, body: str, draft: bool) -> None: ...

    @abstractmethod
    def link(self, branch: str, target: str) -> str:
        """The page on which the user can open the request."""

    def is_installed(self) -> bool:
        return bool(shutil.which(self.program))

    def is_signed_in_here(self) -> bool:
        """Asked without the network, so that no token goes to a host that is not the program's."""
        if os.environ.get(self.host_variable, "").rpartition("://")[2].rstrip("/") == self.base.host:
            return True
        with suppress(Fault):
            return bool(self._run("config", "get", "user", "--host", self.base.host))
        return False

    def _run(self, *arguments: str, feed: str = "") -> str:
        """In an empty repository, which glab insists on. In the user's, git would run hooks and filters."""
        with tempfile.TemporaryDirectory() as name:
            git("init", "-q", "--template=", cwd=Path(name))
            git("remote", "add", "origin", self.fork.url, cwd=Path(name))
            return _output(self.program, *arguments, cwd=name, feed=feed)

    def _listed(self, *arguments: str) -> list[dict[str, Any]]:
        try:
            return list(json.loads(self._run(*arguments)))
        except ValueError, TypeError:
            raise Fault(f"{self.program} gave no readable list of requests. Update it.") from None


class GitHub(Forge):
    program, name, host_variable = "gh", "github", "GH_HOST"

    def find(self, branch: str) -> Request | None:
        fields = "number,url,state,isDraft,body,headRepositoryOwner"
        listed = self._listed(*self._pr("list"), f"--head={branch}", "--state=all", f"--json={fields}")
        for each in listed:  # other people's forks may have a branch of that name
            if (each["headRepositoryOwner"] or {}).get("login", "").lower() == self.fork.owner.lower():
                return Request(
                    str(each["number"]), each["url"], each["state"].lower(), each["isDraft"], each["body"]
                )
        return None

    def open(self, branch: str, target: str, title: str, body: str, draft: bool) -> str:
        flags = (f"--head={self._head(branch)}", f"--base={target}", f"--title={title}", *["--draft"] * draft)
        return _address_in(self._run(*self._pr("create"), *flags, "--body-file=-", feed=body))

    def update(self, request: Request, body: str, draft: bool) -> None:
        self._run(*self._pr("edit"), request.number, "--body-file=-", feed=body)
        if draft != request.is_draft:
            self._run(*self._pr("ready"), request.number, *["--undo"] * draft)

    def link(self, branch: str, target: str) -> str:
        return f"{self.base.url}/compare/{quote(target)}...{quote(self._head(branch), safe='/:')}?expand=1"

    def _pr(self, action: str) -> tuple[str, ...]:
        return "pr", action, f"--repo={self.base.host}/{self.base.path}"

    def _head(self, branch: str) -> str:
        return branch if self.fork == self.base else f"{self.fork.owner}:{branch}"


class GitLab(Forge):
    program, name, host_variable = "glab", "gitlab", "GITLAB_HOST"

    def find(self, branch: str) -> Request | None:
        for each in self._listed(*self._mr("list"), f"--source-branch={branch}", "--all", "--output=json"):
            if self._is_from_our_project(each["source_project_id"], each["target_project_id"]):
                state = "open" if each["state"] == "opened" else each["state"]
                return Request(
                    str(each["iid"]), each["web_url"], state, each["draft"], each["description"] or ""
                )
        return None

    def open(self, branch: str, target: str, title: str, body: str, draft: bool) -> str:
        branches = (f"--head={self.fork.url}", f"--source-branch={branch}", f"--target-branch={target}")
        texts = (f"--title={title}", self._description(body))
        return _address_in(self._run(*self._mr("create"), *branches, *texts, *["--draft"] * draft, "--yes"))

    def update(self, request: Request, body: str, draft: bool) -> None:
        state = [] if draft == request.is_draft else ["--draft" if draft else "--ready"]
        self._run(*self._mr("update"), request.number, self._description(body), *state, "--yes")

    def link(self, branch: str, target: str) -> str:
        query = {"merge_request[source_branch]": branch, "merge_request[target_branch]": target}
        return f"{self.fork.url}/-/merge_requests/new?{urlencode(query)}"

    def _mr(self, action: str) -> tuple[str, ...]:
        return "mr", action, f"--repo={self.base.url}"

    def _is_from_our_project(self, source: int, target: int) -> bool:
        if self.fork == self.base or source == target:
            return self.fork == self.base and source == target
        project = self._run(
            "api", f"--hostname={self.fork.host}", f"projects/{quote(self.fork.path, safe='')}"
        )
        return bool(json.loads(project)["id"] == source)

    @staticmethod
    def _description(body: str) -> str:
        """GitLab obeys a line such as "/merge", unless it starts with a space."""
        return f"--description={re.sub(r'(?m)^/', ' /', body)}"


def forge_for(base_url: str, fork_url: str) -> Forge | None:
    """By the host's name, or else by which of the programs knows the host."""
    base, fork = Project.at(base_url), Project.at(fork_url)
    if base is None or fork is None:
        return None
    forges = (GitHub(base, fork), GitLab(base, fork))
    named = (each for each in forges if each.name in base.host.lower())
    return next(named, None) or next((each for each in forges if each.is_signed_in_here()), None)


def _behind_alias(host: str) -> str:
    """People with two accounts give a host a second name in `~/.ssh/config`."""
    with suppress(Fault):
        if found := re.search(r"(?m)^hostname (\S+)", _output("ssh", "-G", host)):
            return re.sub(r"^(?:alt)?ssh\.(?=.+\.)", "", found[1])
    return host


def _address_in(output: str) -> str:
    return next(reversed(re.findall(r"https?://\S+", output)), output)


def _output(*command: str, cwd: str = "/", feed: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            input=feed.encode(),
            capture_output=True,
            cwd=cwd,
            env=os.environ | {"NO_COLOR": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""},
            timeout=TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = error.strerror if isinstance(error, OSError) else f"no answer within {TIMEOUT_S} s"
        raise Fault(f"{command[0]} failed: {why}.") from None
    if done.returncode:
        raise Fault(f"{command[0]} failed: {clip(done.stderr.decode(errors='replace').strip(), 1000)}")
    return done.stdout.decode(errors="replace").strip()
