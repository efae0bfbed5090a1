"""The built-in agent's tools. The model reads their docstrings, and the sandbox confines them."""

import os
from pathlib import Path
from typing import Annotated

from acp.schema import ToolKind
from pydantic import Field
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.workspaces import LocalWorkspaceBackend, WorkspaceOutputLimitError, WorkspaceTimeoutError

from app.agents.reading import DiskFiles, ReadingTools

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


class Tools(ReadingTools):
    def __init__(self, workspace: Path, reviewing: bool) -> None:
        super().__init__(DiskFiles(workspace))
        self.planning = False
        self.plan: str | None = None
        self._workspace = workspace
        self.reviewing = reviewing
        self._commands = LocalWorkspaceBackend(workspace, env=os.environ)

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
