"""How to start an agent, and what one run asks of it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from app.agents.home import Home
from app.core.hosts import Hosts, hosts_of_urls, named_by_user
from app.core.performer import Payer
from app.sandbox.network.defaults import WELL_KNOWN_PROVIDERS
from app.settings import AgentTable

Role = Literal["work", "plan", "review"]


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    argv: list[str]
    kind: Literal["acp", "command"] = "acp"
    env: dict[str, str] = field(default_factory=dict, repr=False)
    writable: list[Path] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    frozen: list[Path] = field(default_factory=list)
    hosts: Hosts = field(default_factory=Hosts)  # beside those of the URLs in `env`
    links: dict[Path, Path] = field(default_factory=dict)
    home: Home | None = None

    model: str | None = None  # None leaves it, like the effort, to the agent's own settings
    effort: str | None = None
    paid_by: Payer | None = None
    limit_pattern: re.Pattern[str] | None = None

    # What differs between ACP agents.
    setup: dict[str, Any] = field(default_factory=dict, repr=False)  # sent as the `_meta` of `initialize`
    session_setup: dict[str, Any] = field(default_factory=dict, repr=False)  # and as that of a session
    asks_by_rule: bool = False  # it asks permission only where the user wants to be asked, so it is told no
    work_mode: str | None = None  # the mode to work in, if not the one that it starts in
    submits_plans: bool = False  # if not, its read-only reply is the plan
    usage: Literal["run", "last call", "as it goes"] = "run"  # what its token counts cover
    saves_late: bool = False  # if it is killed, it resumes as if its last run had not been
    exit_grace_s: float = 2  # the time to save its conversation after the last reply
    login: str = "Log in to it, or give it its key with pass_env"

    def with_home(self, home: Home) -> Program:
        return replace(
            self,
            home=home,
            writable=[*self.writable, home.folder],
            readable=[*self.readable, *home.shown],
            frozen=[*self.frozen, *home.shown],  # a link may lead into the workspace
        )


@dataclass(frozen=True, slots=True)
class Job:
    prompt: str
    role: Role
    recap: str | None = None  # replaces the prompt and the transcript if the conversation cannot be resumed
    secrets: Sequence[str] = field(default=(), repr=False)
    briefing: str = ""  # follows the prompt where the transcript stands in for the agent's own memory
    dry: bool = False  # it ends once the model and effort are set, with no prompt sent


def table_program(name: str, table: AgentTable, workspace: Path) -> Program:
    program, *arguments = table.command
    return Program(
        name,
        # A relative path is the workspace's, also in a review, which starts elsewhere.
        [str(workspace / os.path.expanduser(program)) if os.sep in program else program, *arguments],
        table.kind,
        readable=[Path(each) for each in arguments if os.path.isabs(each) and os.path.isfile(each)],
        hosts=Hosts(hosts_of_urls(*arguments), WELL_KNOWN_PROVIDERS),
    )


def table_env(table: AgentTable) -> dict[str, str]:
    return {each: os.environ[each] for each in table.pass_env if each in os.environ} | table.env


def with_table(program: Program, name: str, table: AgentTable, workspace: Path) -> Program:
    """Adds what any table may say, be it of a command or of a preset."""
    return replace(
        program,
        name=name,
        env=table_env(table) | program.env,  # a preset has taken them into account
        writable=[*program.writable, *(workspace / os.path.expanduser(each) for each in table.writable)],
        submits_plans=program.submits_plans or table.submits_plans,
        model=table.model or program.model,
        effort=table.effort,
        limit_pattern=table.limit_pattern,
        hosts=program.hosts | named_by_user(table.network),
    )
