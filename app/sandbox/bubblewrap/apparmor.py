"""Ubuntu's AppArmor forbids user namespaces to any program without a profile that allows them."""

import os
import subprocess
from pathlib import Path

from app.core.failures import Fault

SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
PROFILE_FILE = Path("/etc/apparmor.d/autopilot-bwrap")
_PROFILE = 'profile autopilot-bwrap{suffix} "{program}" flags=(unconfined) {{\n  userns,\n}}\n'


def forbids_namespaces() -> bool:
    return SWITCH.exists() and SWITCH.read_text().strip() == "1"


def profile(programs: list[Path]) -> str:
    """It lets these programs make user namespaces, and changes nothing else."""
    paths = list(dict.fromkeys(map(os.path.realpath, programs)))
    if odd := [path for path in paths if not path.isprintable() or set(path) & set('"\\*?[]{}^@')]:
        raise Fault(f"An AppArmor profile cannot name {odd[0]!r}. Run `sudo apt install bubblewrap` first.")
    parts = (_PROFILE.format(suffix=f"-{at}" if at else "", program=path) for at, path in enumerate(paths))
    return "\n".join(("abi <abi/4.0>,\n", *parts))


def install(text: str) -> None:
    """It is loaded before it is saved, so a profile that AppArmor rejects leaves nothing behind."""
    as_root = ["sudo"] if os.geteuid() else []
    for step in (["apparmor_parser", "--replace", "--skip-cache"], ["tee", str(PROFILE_FILE)]):
        try:
            subprocess.run([*as_root, *step], input=text.encode(), stdout=subprocess.DEVNULL, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise Fault(f"The profile was not installed: {error}") from None
