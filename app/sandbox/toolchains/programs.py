"""The folders outside its own that a sandboxed command needs to read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from app.programs import programs_folder
from app.sandbox.toolchains.table import PATH_VARIABLES, TOOLCHAINS

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap"),
    *("/nix/store", "/gnu/store", "/home/linuxbrew", "/var/lib/ca-certificates", "/etc/resolv.conf"),
)


def toolchains(env: Mapping[str, str], program: Path, project: Path) -> Iterator[Path]:
    home = Path.home()
    yield programs_folder()
    yield from (home / name for each in TOOLCHAINS for name in each.programs)
    for name, value in env.items():
        if PATH_VARIABLES.fullmatch(name):
            yield from (Path(each) for each in value.split() if os.path.isabs(each))
    folders = [Path(each) for each in env["PATH"].split(os.pathsep) if os.path.isabs(each)]
    if os.path.isabs(env.get("VIRTUAL_ENV", "")):
        folders.append(Path(env["VIRTUAL_ENV"], "bin"))
    for folder in folders:
        yield folder
        yield from _installation(folder, project)
    yield from _base_python(project / ".venv")
    if not program.is_relative_to(project):
        yield program
        yield from _installation(program.parent, project)
        yield from _installation(program.resolve().parent, project)


def is_what_it_claims(path: Path, real: Path) -> bool:
    """PATH may run through a folder where an agent has worked, and left a link `bin` to `~/.ssh`."""
    if real.name == path.name:
        return True
    if real.is_dir():
        return is_environment(real)
    return real.is_file() and (os.access(real, os.X_OK) or not real.is_relative_to(Path.home().resolve()))


def is_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _installation(folder: Path, project: Path) -> Iterator[Path]:
    """What the programs in a folder need beside them."""
    prefix = folder.parent
    yield from _base_python(prefix)
    if folder.is_relative_to(project):
        return
    if packages := [each for each in folder.parents if each.name == "node_modules"]:
        yield packages[-1]
    elif is_environment(prefix):
        yield prefix
    elif folder.name == "bin" and prefix != Path.home():
        yield from (prefix / name for name in ("lib", "lib64", "libexec", "include"))


def _base_python(venv: Path) -> Iterator[Path]:
    """An agent may have written this link, so it is believed only if it leads to a real Python."""
    with suppress(OSError):
        link = venv / "bin" / "python"
        for _ in range(4):
            link = Path(os.path.normpath(link.parent / link.readlink()))
            prefix = link.parent.parent
            if any(prefix.glob("lib/python3*/os.py")) and not prefix.is_relative_to(venv):
                yield from (prefix / name for name in ("bin", "lib", "include"))
