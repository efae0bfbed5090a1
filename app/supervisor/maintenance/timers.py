"""A worker's background jobs: each is a timer around one pass."""

import subprocess
from contextlib import suppress

from app.core.failures import NotFound
from app.live.pools import ANNOUNCE_S
from app.search_path import trusted_environment, trusted_program
from app.store.records import Session
from app.supervisor.maintenance.notifications import deliver_due
from app.supervisor.maintenance.pruning import prune_when_due
from app.supervisor.maintenance.rescuer import Rescuer
from app.supervisor.service import Service
from app.threads import repeat_in_thread

RESCUE_S = 0.5
NOTIFY_S = 1.0
AWAKE_S = 2.0
# Each holds sleep off until `cat` sees its input close, as it does if the worker dies.
INHIBITORS = (
    ("caffeinate", "-i", "cat"),
    (
        "systemd-inhibit",
        "--what=sleep:idle",
        "--who=Autopilot",
        "--why=An agent is working",
        "--no-ask-password",
        "cat",
    ),
)


def start_timers(service: Service) -> None:
    rescuer = Rescuer(service)
    service.heartbeats.start()
    repeat_in_thread("rescuer", rescuer.rescue, RESCUE_S)
    repeat_in_thread("cancels", lambda: heed_cancels_without_redis(service), RESCUE_S)
    repeat_in_thread("pruner", lambda: prune_when_due(service), ANNOUNCE_S)
    if service.settings.notify:
        repeat_in_thread("notifier", lambda: deliver_due(service), NOTIFY_S)
    if command := next((each for each in INHIBITORS if trusted_program(each[0])), None):
        wakefulness = Wakefulness(command)
        repeat_in_thread("wakefulness", lambda: wakefulness.hold(rescuer.work_is_live), AWAKE_S)


def heed_cancels_without_redis(service: Service) -> None:
    for lease in service.heartbeats.out_of_touch():
        with suppress(NotFound):
            lease.note_cancel(service.store.get(Session, lease.session_id).cancelled_through)


class Wakefulness:
    def __init__(self, command: tuple[str, ...]) -> None:
        self._command = command
        self._inhibitor: subprocess.Popen[bytes] | None = None

    def hold(self, awake: bool) -> None:
        if awake and not self._inhibitor:
            quiet = subprocess.DEVNULL
            self._inhibitor = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=trusted_environment()
            )
        elif self._inhibitor and awake:
            self._inhibitor.poll()  # it ends at once where there is no session bus
        elif self._inhibitor:
            self._inhibitor.communicate()
            self._inhibitor = None
