"""The built-in agent's tools. The model reads their docstrings, and the sandbox confines them."""

import os
from itertools import islice
from pathlib import Path
from typing import Annotated

from acp.schema import ToolKind
from pydantic import Field
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.workspaces import LocalWorkspaceBackend, WorkspaceOutputLimitError, WorkspaceTimeoutError

LONGEST_LINE = 2000
KINDS: dict[str, ToolKind] = {
    "read_file": "read",
    "search": "search",
    "shell": "execute",
    "write_file": "edit",
    "edit_file": "edit",
    "enter_plan": "switch_mode",
    "exit_plan": "switch_mode",
}
REVIEW_TOOLS = ("read_file", "search", "shell")


class Tools:
    def __init__(self, workspace: Path, reviewing: bool) -> None:
        self.planning = False
        self.plan: str | None = None
        self._workspace = workspace
        self.reviewing = reviewing
        self._commands = LocalWorkspaceBackend(workspace, env=os.environ)

    async def read_file(
        self, path: str, first_line: Annotated[int, Field(ge=1)] = 1, lines: Annotated[int, Field(ge=1)] = 600
    ) -> str:
        """Read part of a text file, or list a folder. Paths are relative to the workspace."""
        target = self._workspace / path
        if target.is_dir():
            return "\n".join(sorted(each.name + "/" * each.is_dir() for each in target.iterdir()))
        if not target.is_file():
            raise ToolFailed(f"There is no file {path}.")
        with target.open(encoding="utf-8", errors="replace", newline="") as file:
            text = "".join(
                line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}[The line goes on.]\n"
                for line in islice(file, first_line - 1, first_line - 1 + lines)
            )
            return text + (f"\n[More follows from line {first_line + lines}.]" if file.read(1) else "")

    async def search(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match an extended regular expression, in a file or under a folder."""
        skipped = [f"--exclude-dir={name}" for name in (".git", ".venv", "node_modules")]
        found = await self._commands.run(["grep", "-rnIE", *skipped, "-e", pattern, "--", path], timeout=60)
        return found.stdout or found.stderr or "No match."

    async def write_file(self, path: str, content: str) -> str:
        """Create or replace a file, and the folders above it."""
        target = self._writable(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode())
        return f"Wrote {path}."

    async def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace `old`, which must occur exactly once in the file, with `new`."""
        target = self._writable(path)
        content = target.read_bytes()
        if b"\r\n" in content and old.encode() not in content:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if (count := content.count(old.encode())) != 1:
            raise ToolFailed(f"`old` occurs {count} times in {path}, and must occur exactly once.")
        target.write_bytes(content.replace(old.encode(), new.encode()))
        return f"Edited {path}."

    async def shell(self, command: str, timeout_s: Annotated[float, Field(gt=0)] = 600) -> str:
        """Run a shell command in the workspace, with no input. Returns its output and exit code."""
        if (self.planning or self.reviewing) and os.access(self._workspace, os.W_OK):
            raise ToolFailed("The shell is off, since nothing may change now. Use read_file and search.")
        shell = "bash" if os.path.exists("/bin/bash") else "sh"
        try:
            done = await self._commands.run(
                [f"/bin/{shell}", "-c", f"exec 2>&1; {command}"], timeout=timeout_s
            )
        except (WorkspaceTimeoutError, WorkspaceOutputLimitError) as error:
            raise ToolFailed(f"{error.stdout}\n[{error}]") from None
        output = f"{done.stdout}{done.stderr}\n[exit code {done.exit_code}]".lstrip("\n")
        if done.exit_code:
            raise ToolFailed(output)
        return output

    async def enter_plan(self) -> str:
        """Enter plan mode, to have a plan reviewed before you change anything."""
        self.planning = True
        return "You are in plan mode: change nothing, and submit your plan with exit_plan."

    async def exit_plan(self, plan: str) -> str:
        """Submit the whole plan for review. This ends your turn."""
        if not plan.strip():
            raise ToolFailed("The plan is empty.")
        self.planning, self.plan = True, plan
        return "The plan was submitted for review."

    def _writable(self, path: str) -> Path:
        if self.planning:
            raise ToolFailed("Nothing may change in plan mode. Submit your plan with exit_plan.")
        return self._workspace / path
