"""Fills a check's scratch folder with the readers, and says how a shell puts them in the runners' way."""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

from app.workspace.checks.runners.registry import LAUNCHERS, PATH_RECORDERS, RUNNERS
from app.workspace.checks.shell import Preparation

_HERE = Path(__file__).parent
_PACKAGE = "_autopilot_readers"
_PROGRAMS = (*LAUNCHERS, *PATH_RECORDERS, *(runner.program for runner in RUNNERS if runner.program))
# A word such as .venv/bin/pytest, ~/go/bin/go or "$HOME/bin/node", which no shim on PATH would catch.
_ANY_PROGRAM = "|".join(map(re.escape, _PROGRAMS))
_CALLED_BY_PATH = re.compile(
    rf"""(?<![^\s;&|(])("?)(?:[\w./~@+-]|\$\w++|\$\{{\w+\}})*/(?:{_ANY_PROGRAM})\1(?![^\s;&|)])"""
)


def install_hooks(folder: Path, command: str, select: Collection[str] | None) -> Preparation:
    for name in ("journals", "reports", "shims"):
        (folder / name).mkdir()
    _install_python(folder / "python")
    shutil.copytree(_HERE / "node", folder / "node")
    in_node = [Path(runner.reader).name for runner in RUNNERS if runner.reader.startswith("node/")]
    (folder / "node/readers.json").write_text(json.dumps(in_node))
    shutil.copytree(_HERE / "shell", folder / "shell")
    (folder / "shell/shim.sh").chmod(0o700)
    for program in _PROGRAMS:
        (folder / "shims" / program).mkdir()
        (folder / "shims" / program / program).symlink_to("../../shell/shim.sh")
    for program in PATH_RECORDERS:
        (folder / "shims" / program / "records-paths").touch()
    # The readers that stand in for a program run on the service's own Python.
    python = Path(sys.executable).resolve()
    (folder / "shell/python").symlink_to(python)
    for runner in RUNNERS:
        if runner.program:
            (folder / "shims" / runner.program / "reader").write_text(f"{_module(runner.reader)}\n")
    (folder / "selected.json").write_text(json.dumps(None if select is None else sorted(select)))
    by_path = " ".join(each[0] for each in _CALLED_BY_PATH.finditer(command))
    script = f"export AUTOPILOT_HOOKS={shlex.quote(str(folder))}\n"
    script += f'source "$AUTOPILOT_HOOKS/shell/prepare.bash" "" {by_path}'
    return Preparation(script, writable=[folder], readable=[python, Path(sys.base_prefix, "lib")])


def _install_python(folder: Path) -> None:
    shutil.copytree(_HERE / "python", folder / _PACKAGE, ignore=shutil.ignore_patterns("__pycache__"))
    hooks = {name: _module(runner.reader) for runner in RUNNERS for name in runner.python_modules}
    hooks["tox"] = _module("python/through_tox.py")
    (folder / "sitecustomize.py").write_text(
        f"import sys\nif sys.version_info >= (3, 7):\n"
        f"    from {_PACKAGE}.startup import start\n    start({hooks!r})\n"
    )


def _module(reader: str) -> str:
    return f"{_PACKAGE}.{Path(reader).stem}"
