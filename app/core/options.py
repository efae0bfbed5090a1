"""What a session was created with."""

from dataclasses import dataclass, field
from typing import Literal

Metadata = dict[str, str | bool | int | float]


@dataclass(frozen=True, slots=True)
class SessionOptions:
    workspace: str  # a real path, or a git URL
    agent: str
    reviewer: str
    checks: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    autopilot: bool = True
    max_rounds: int = 3
    plan_approval: Literal["auto", "human"] = "auto"
    isolated: bool = False
    setup: tuple[str, ...] = ()  # shell commands, run once in a new clone
    copy: tuple[str, ...] = ()  # globs of ignored files to take into a clone
    ref: str | None = None
    push: bool = False
    env: dict[str, str] = field(default_factory=dict)  # for agents, checks and setup
    allow: tuple[str, ...] = ()  # more paths that the sandbox opens
    sandbox: bool = True  # False runs this session unconfined, whatever the settings say
    pool: str = "default"
    metadata: Metadata = field(default_factory=dict)
