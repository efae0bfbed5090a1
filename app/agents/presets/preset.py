"""What a preset is, and what all of them use to find the user's setup."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from app import npm
from app.agents.program import Program, Role

SCRIPT_SUFFIXES = (".sh", ".py", ".js", ".mjs", ".ts", ".toml")  # hooks and profiles that settings may name


@dataclass(frozen=True, slots=True)
class Preset:
    title: str
    package: str  # of the vendor's CLI, on npm
    program: Callable[[Role], Program]
    adapter: tuple[str, str] | None = None
    counts_tokens: bool = True

    def missing(self) -> list[str]:
        """What `program` will install."""
        return npm.missing(*self.adapter) if self.adapter else []


def adapter_command(package: str, version: str) -> tuple[list[str], list[Path]]:
    """Its command, and what that needs to read. The adapter brings its own copy of the vendor's program."""
    folder, node = npm.install(package, version), npm.node()
    return [str(node), str(folder / "dist" / "index.js")], [node, folder.parents[1]]


def variables(pattern: str) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if re.fullmatch(pattern, name) and not name.startswith("AUTOPILOT_")
    }


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()


def state_folder(variable: str, default: str) -> Path:
    folder = user_folder(variable, default)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def frozen_paths(state: Path, names: tuple[str, ...]) -> list[Path]:
    scripts = [each for each in state.iterdir() if each.suffix in SCRIPT_SUFFIXES]
    return list(dict.fromkeys([*(state / name for name in names), *scripts]))
