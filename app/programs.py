"""Programs that the service needs: from PATH, else installed privately from conda-forge."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path
lazy import asyncio

import platformdirs
lazy import rattler

from app.core.failures import Fault
from app.search_path import trusted_program

COMPLETE = ".complete"


def programs_folder() -> Path:
    """Shared by all of a user's services. It holds no secrets, so sandboxes may read it."""
    return platformdirs.user_cache_path("autopilot") / "programs"


def find_or_install(program: str, package: str) -> Path:
    found = trusted_program(program)
    return Path(found) if found else install(package) / "bin" / program


def is_installed(package: str) -> bool:
    return is_complete(_prefix(package))


def install(package: str) -> Path:
    """The prefix that holds a conda-forge package, such as `nodejs>=26`."""
    prefix = _prefix(package)
    fill_once(prefix, lambda _lock: _download(package, prefix))
    return prefix


def is_complete(prefix: Path) -> bool:
    return (prefix / COMPLETE).exists()


def fill_once(prefix: Path, fill: Callable[[int], None]) -> None:
    """Only the lock's holder touches a folder that is not complete. `fill` gets the lock's descriptor."""
    if not is_complete(prefix):
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{prefix}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_complete(prefix):
                shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
                prefix.mkdir()
                fill(lock.fileno())
                (prefix / COMPLETE).touch()


def _prefix(package: str) -> Path:
    return programs_folder() / "".join(letter if letter.isalnum() else "-" for letter in package)


def _download(package: str, prefix: Path) -> None:
    async def solve_and_link() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(solve_and_link())
    except Exception as error:
        raise Fault(
            f"Could not install {package} from conda-forge ({error}). Install it with your package manager."
        ) from error
