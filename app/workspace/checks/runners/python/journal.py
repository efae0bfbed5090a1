"""Writes the journal of one start of a runner. The format is in ../__init__.py."""

from __future__ import annotations

import json
import os
import time
import zlib

from .startup import FOLDER

NODE_OPTION = f'--require "{FOLDER}/node/preload.cjs"'
_LONG_MESSAGES, _LONG, _SHORT = 500, 2000, 150


def is_watching() -> bool:
    """False inside a runner that is being read already."""
    return os.environ.get("AUTOPILOT_HOOKS") == FOLDER


def without_hooks() -> dict[str, str]:
    """The variables that the hooks have changed, as they would be otherwise. Empty means not set."""
    variables = {"AUTOPILOT_HOOKS": ""}
    variables["NODE_OPTIONS"] = os.environ.get("NODE_OPTIONS", "").replace(NODE_OPTION, "").strip()
    for name in ("PATH", "PYTHONPATH"):
        entries = os.environ.get(name, "").split(os.pathsep)
        variables[name] = os.pathsep.join(each for each in entries if not each.startswith(FOLDER + os.sep))
    return variables


def set_variables(variables: dict[str, str]) -> dict[str, str]:
    """Returns what they were."""
    before = {name: os.environ.pop(name, "") for name in variables}
    os.environ.update({name: value for name, value in variables.items() if value})
    return before


def digest(*folders: str) -> str:
    """Of the Python files' names and contents, so that installing the same version again changes nothing."""
    checksum = 0
    for folder in folders:
        for parent, children, names in os.walk(folder):
            children[:] = sorted(set(children) - {"__pycache__", "test"})
            for path in (os.path.join(parent, name) for name in sorted(names) if name.endswith(".py")):
                with open(path, "rb") as file:
                    checksum = zlib.crc32(os.fsencode(path[len(folder) :]) + file.read(), checksum)
    return f"{checksum:08x}"


class Workspace:
    def __init__(self) -> None:
        with open(os.path.join(FOLDER, "workspace"), "rb") as top:
            self.top = os.fsdecode(top.read()[:-1])
        with open(os.path.join(FOLDER, "selected.json")) as selected:
            files = json.load(selected)
        self.selected: set[str] | None = None if files is None else set(files)
        self._known = {"": ""}

    def relative(self, path: str) -> str:
        """Empty for a path outside the workspace."""
        if path not in self._known:
            real, top = os.path.realpath(path), os.path.join(self.top, "")
            self._known[path] = real[len(top) :] if real.startswith(top) else ""
        return self._known[path]

    def leaves_out(self, path: str) -> bool:
        return self.selected is not None and self.relative(path) not in self.selected


class Journal:
    """Tests are kept in memory until the end: while they run, any function may be a mock."""

    def __init__(self, runner: str, version: str = "", installed: str = "", selects: bool = True) -> None:
        self.workspace = Workspace()
        self._path = os.path.join(FOLDER, "journals", f"{time.time_ns()}-{os.getpid()}.{runner}")
        self._pid = os.getpid()
        self._tests: list[tuple[str, str, str, str]] = []
        self._messages = 0
        selected = selects and self.workspace.selected is not None
        self._write([{"start": {"version": version, "installed": installed, "selected": selected}}])
        self._variables = set_variables(without_hooks())

    def add(self, path: str, name: str, status: str, message: str = "") -> None:
        self._messages += bool(message)
        half = (_LONG if self._messages <= _LONG_MESSAGES else _SHORT) // 2
        if len(message) > 2 * half:
            message = f"{message[:half]}\n[...]\n{message[-half:]}"
        self._tests.append((path, name, status, message))

    def end(self, ending: str) -> None:
        set_variables(self._variables)
        if os.getpid() == self._pid:  # a test may have forked
            tests = [
                {"file": self.workspace.relative(path), "name": name, "status": status, "message": message}
                for path, name, status, message in self._tests
            ]
            self._write([*tests, {"end": ending}])

    def discard(self) -> None:
        """The runner was started for something other than tests, such as its help."""
        set_variables(self._variables)
        os.unlink(self._path)

    def _write(self, events: list[object]) -> None:
        with open(self._path, "a") as file:
            file.writelines(json.dumps(each) + "\n" for each in events)
