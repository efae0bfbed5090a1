"""Pinned npm packages, and the Node that they need, installed privately."""

import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from app import programs
from app.core.failures import Fault
from app.core.text import clip
from app.search_path import trusted_path, trusted_program

OLDEST_NODE = 26
NODE_PACKAGE = f"nodejs>={OLDEST_NODE}"
INSTALL_TIMEOUT_S = 15 * 60


@cache
def node() -> Path:
    return _users_node() or programs.install(NODE_PACKAGE) / "bin" / "node"


@cache
def _users_node() -> Path | None:
    """The real program, never a version manager's shim, which would obey the workspace's pins."""
    if found := trusted_program("node"):
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            question = "parseInt(process.versions.node) + ' ' + process.execPath"
            answer = subprocess.check_output([found, "-p", question], cwd="/", text=True, timeout=30)
            version, path = answer.strip().split(" ", 1)
            if int(version) >= OLDEST_NODE and Path(path).with_name("npm").exists():
                return Path(path)
    return None


def missing(package: str, version: str) -> list[str]:
    """The names of what must be downloaded before the package can run."""
    names = [] if _users_node() or programs.is_installed(NODE_PACKAGE) else ["Node"]
    if not programs.is_complete(_prefix(package, version)):
        names.append(f"{package.rpartition('/')[2]} {version}")
    return names


def install(package: str, version: str) -> Path:
    """The package's folder. No install script is run."""
    prefix = _prefix(package, version)
    programs.fill_once(prefix, lambda lock: _download(f"{package}@{version}", prefix, lock))
    return prefix / "node_modules" / package


def _prefix(package: str, version: str) -> Path:
    return programs.programs_folder() / f"{package.rpartition('/')[2]}-{version}"


def _download(package: str, prefix: Path, lock: int) -> None:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--include=optional", "--loglevel=error"]
    try:
        subprocess.run(
            [node().with_name("npm"), "install", "--prefix", prefix, *options, package],
            cwd=prefix,
            env=os.environ | {"PATH": f"{node().parent}{os.pathsep}{trusted_path()}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=INSTALL_TIMEOUT_S,
            check=True,
            pass_fds=[lock],  # an npm that outlives its worker still keeps the next one out
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = clip(str(getattr(error, "stderr", None) or error).strip(), 800)
        raise Fault(
            f"Could not install {package} with npm. Check the network and npm's registry: {said}"
        ) from None
