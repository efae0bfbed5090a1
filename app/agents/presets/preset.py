"""What a preset is, and what all of them use to find the user's setup."""

import os
import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from app import npm
from app.agents.program import Program, Role
from app.workspace.agent_settings import FOLDERS
from app.workspace.interface import ProgramHost


@dataclass(frozen=True, slots=True)
class Use:
    """What a preset's program is wanted for."""

    role: Role
    host: ProgramHost
    model: str | None = None  # if the user named one to Autopilot
    given: Mapping[str, str] = field(default_factory=dict, repr=False)  # by the session and the table

    @property
    def environ(self) -> dict[str, str]:
        return {**os.environ, **self.given}

    def variables(self, pattern: str) -> dict[str, str]:
        return {
            name: value
            for name, value in self.environ.items()
            if re.fullmatch(pattern, name) and not name.startswith("AUTOPILOT_")
        }

    def users_folder(self, variable: str, default: str) -> Path:
        return Path(self.environ.get(variable) or Path.home() / default).expanduser().absolute()

    @property
    def must_restrain_itself(self) -> bool:
        """Whether it must not write, and no sandbox sees to that."""
        return self.role != "work" and not self.host.sandboxed

    def home(self, name: str) -> Path:
        """Questions are asked side by side, and no reviewer may leave anything for the next."""
        return self.host.agent_homes / (f"review-{uuid.uuid4().hex}" if self.role == "review" else name)

    def kept(self, *conversations: str) -> tuple[str, ...]:
        return () if self.role == "review" else conversations

    def project_settings(self, *files: str) -> list[Path]:
        """What it may not create. A file's stand-in shows in `git status`, so only its own files get one."""
        return [self.host.path / name for name in (*FOLDERS, *files)]

    def project_files(self, *names: str) -> list[Path]:
        """In the workspace and above it, up to the top of its repository. The nearest come last."""
        folders = []
        for folder in (self.host.path, *self.host.path.parents):
            if folder == Path.home():
                break
            folders.append(folder)
            if (folder / ".git").exists():
                break
        return [folder / name for folder in reversed(folders) for name in names]


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    package: str  # of the vendor's CLI, on npm
    program: Callable[[Use], Program]
    adapter: tuple[str, str] | None = None
    counts_tokens: bool = True
    counts_cost: bool = True

    def missing(self) -> list[str]:
        """What `program` will install."""
        return npm.missing(*self.adapter) if self.adapter else []


def adapter_command(package: str, version: str) -> tuple[list[str], list[Path]]:
    """Its command, and what that needs to read. The adapter brings its own copy of the vendor's program."""
    folder, node = npm.install(package, version), npm.node()
    return [str(node), str(folder / "dist" / "index.js")], [node, folder.parents[1]]
