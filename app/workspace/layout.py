"""Where a session keeps things on disk."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app.core.hosts import Blocked, tell_nobody
from app.core.options import SessionOptions
from app.disk import disk_errors
from app.settings import Settings
from app.workspace.snapshots.record import FILE_NAME

START = "refs/autopilot/start"  # in a clone's repository: the commit before the first turn
UNCOMMITTED = "Uncommitted changes"  # the message of a clone's commit that holds the user's own
_GIT_URL = re.compile(r"[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:", re.IGNORECASE)


def is_git_url(text: str) -> bool:
    return bool(_GIT_URL.match(text))


@dataclass(frozen=True)
class Layout:
    settings: Settings
    session_id: str
    options: SessionOptions
    on_blocked: Callable[[Blocked], None] = tell_nobody  # told of each host that a program is refused

    @property
    def state(self) -> Path:
        return self.settings.home / "sessions" / self.session_id

    @property
    def isolated(self) -> bool:
        return self.options.isolated or self.source is None

    @property
    def sandboxed(self) -> bool:
        return self.settings.sandbox != "none" and self.options.sandbox

    @property
    def source(self) -> Path | None:
        """The user's folder, unless the workspace is a URL."""
        return None if is_git_url(self.options.workspace) else Path(self.options.workspace).expanduser()

    @property
    def work(self) -> Path:
        return self.source if self.source and not self.options.isolated else self.state / "clone"

    @property
    def environments(self) -> Path:
        """Stands in for the folder in which Poetry keeps its environments."""
        return self.caches / "environments"

    @property
    def opened(self) -> list[Path]:
        """The user's folders that the session's programs can write, or into which its work may be taken."""
        writable = (each for agent in self.settings.agents.values() for each in agent.writable)
        named = (Path(each).expanduser() for each in (*self.options.allow, *writable))
        return [*filter(None, [self.source]), *named]

    @property
    def repository(self) -> Path:
        """The service's own bare repository behind a clone."""
        return self.state / "repository.git"

    @property
    def snapshots(self) -> Path:
        return self.state / FILE_NAME

    @property
    def caches(self) -> Path:
        return self.state / "caches"

    @property
    def scratch(self) -> Path:
        """What lasts for a turn at most."""
        return self.state / "scratch"

    @property
    def agent_state(self) -> Path:
        return self.state / "agent"

    @property
    def review_state(self) -> Path:
        return self.state / "reviewer"

    @property
    def agent_homes(self) -> Path:
        return self.state.resolve() / "homes"

    @property
    def review_dir(self) -> Path:
        return self.state / "review"

    @disk_errors("make the session's folder")
    def create(self) -> None:
        self.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (self.agent_state, self.review_state, self.review_dir):
            folder.mkdir(parents=True, exist_ok=True)
