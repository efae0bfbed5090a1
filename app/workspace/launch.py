"""A request to start a program in a session's folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from app.core.hosts import Blocked, Hosts, tell_nobody


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)  # on top of the allow-list and the session's
    # Only "work" can write the workspace. "review" also starts outside it, in an empty folder.
    role: Literal["work", "plan", "review"] = "work"
    writable: Sequence[Path] = ()  # those that do not exist are left out
    readable: Sequence[Path] = ()  # opened even under the hidden home or the service's folder
    frozen: Sequence[Path] = ()  # inside a writable path, yet neither writable nor creatable
    links: Mapping[Path, Path] = field(default_factory=dict)  # hidden paths, and where they lead instead
    throwaway: bool = False  # what it writes to the workspace and its caches is gone when it ends
    pipe_input: bool = True
    hosts: Hosts = field(default_factory=Hosts)  # on top of the session's
    on_blocked: Callable[[Blocked], None] = tell_nobody  # called from the gate's thread
