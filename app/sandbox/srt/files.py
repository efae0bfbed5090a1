"""A policy's paths in sandbox-runtime's terms. It can only allow and deny, so HOME and TMPDIR are moved."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from app.disk import remove_folder
from app.sandbox.policy import Access, Policy

_MACOS = ("/System", "/Library", "/Applications", "/private")
# What lies open among those: each user's temporary files, root's home and the machine's sockets.
_MACOS_HIDDEN = ("/private/var/folders", "/private/var/root", "/private/var/run")
_ITS_OWN = ("/dev", "/proc", "/sys")
_PIN = ".autopilot-pin"
_SHARED_BY_ITS_SANDBOXES = ("/tmp/claude", "/private/tmp/claude")


def file_rules(policy: Policy, home: Path, readable: Iterable[Path]) -> dict[str, list[dict[str, object]]]:
    """A file with a substitute is hidden, since nothing can be shown in its place."""
    rules = dict.fromkeys(filter(Path.exists, map(Path, _MACOS)), Access.READ) | policy.rules
    rules |= dict.fromkeys(readable, Access.READ)
    rules |= dict.fromkeys([home, *policy.backing.values()], Access.WRITE)
    tops = (it for it in Path("/").iterdir() if it.is_dir(follow_symlinks=False) and str(it) not in _ITS_OWN)
    closed = (*tops, Path(tempfile.gettempdir()).resolve(), *filter(Path.exists, map(Path, _MACOS_HIDDEN)))
    rules = dict.fromkeys(closed, Access.HIDDEN) | rules | dict.fromkeys(policy.substitutes, Access.HIDDEN)

    def those(*wanted: Access) -> list[Path]:
        return [path for path, access in rules.items() if access in wanted]

    writable = set(those(Access.WRITE))
    inside_writable = [it for it in those(Access.READ, Access.HIDDEN) if not writable.isdisjoint(it.parents)]
    # Seatbelt would let a program swap a writable folder for a link. One that holds a denied path stays.
    pins = [it / _PIN for it in writable if it.is_dir()] if sys.platform == "darwin" else []
    lists = {
        "denyRead": those(Access.HIDDEN),
        "allowRead": those(Access.READ, Access.WRITE),
        "allowWrite": those(Access.WRITE),
        "denyWrite": [*inside_writable, *pins, *map(Path, _SHARED_BY_ITS_SANDBOXES)],
    }
    return {name: [{"path": str(it), "literal": True} for it in paths] for name, paths in lists.items()}


def make_home(policy: Policy, home: Path) -> None:
    """A new folder, with a link to each thing that the program may see in the real home folder."""
    real = Path.home().resolve()
    remove_folder(home)
    home.mkdir()
    seen = {path: path for path, access in policy.rules.items() if access is not Access.HIDDEN}
    linked: set[Path] = set()
    for path, target in sorted((policy.links | policy.backing | seen).items()):
        if real in path.parents and linked.isdisjoint(path.parents):
            link = home / path.relative_to(real)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
            linked.add(path)


def moved(policy: Policy, home: Path, value: str) -> str:
    """A variable's value, with each hidden path in it changed to the one that stands in for it."""
    real = Path.home().resolve()
    stand_ins = policy.links | policy.backing | {real: home, Path.home(): home}

    def move(entry: str) -> str:
        if entry.startswith("/") and policy.access(path := Path(entry)) is Access.HIDDEN:
            for place in (path, *path.parents):
                if place in stand_ins:
                    return str(stand_ins[place] / path.relative_to(place))
        return entry

    value = value.replace(f"-Duser.home={Path.home()}", f"-Duser.home={home}")  # Java's HOME
    return os.pathsep.join(map(move, value.split(os.pathsep)))
