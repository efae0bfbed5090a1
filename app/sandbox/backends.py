"""The way in to the sandbox, and the only module that names a back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.core.failures import Fault
from app.processes.tree import Command
from app.sandbox.bubblewrap import apparmor
from app.sandbox.bubblewrap import command as bubblewrap
from app.sandbox.placeholders import remove_if_left_over
from app.sandbox.policy import Policy
from app.sandbox.srt import command as srt
from app.settings import Settings

_BACK_ENDS = {"bubblewrap": bubblewrap, "sandbox-runtime": srt}
_WAY_OUT = 'To run agents unconfined instead, pass --no-sandbox or set sandbox = "none" in autopilot.toml.'


def sandbox_problem(settings: Settings) -> str | None:
    """Why the sandbox cannot start here and how to mend it. None if it can, or is switched off."""
    problem: str | None = None if settings.sandbox == "none" else _BACK_ENDS[settings.sandbox].problem()
    return problem and f"{problem} {_WAY_OUT}"


@contextmanager
def confined(settings: Settings, command: Command, policy: Policy) -> Iterator[Command]:
    """The command that runs this one under the policy. Stay in the block until it has ended."""
    if problem := sandbox_problem(settings):
        raise Fault(problem)
    with _BACK_ENDS[settings.sandbox].confined(command, policy) as wrapped:
        yield wrapped


def clean_up_frozen(path: Path) -> None:
    """Remove what a killed worker left at a path that it had frozen."""
    remove_if_left_over(path)


def apparmor_profile() -> tuple[Path, str] | None:
    """The file and text of the profile that bubblewrap needs. None where it needs none."""
    if not apparmor.forbids_namespaces():
        return None
    return apparmor.PROFILE_FILE, apparmor.profile(bubblewrap.programs())


def install_apparmor_profile(text: str) -> None:
    apparmor.install(text)
