"""The faults. Each returns once it is over, and touches only processes that this run started."""

import signal
import sqlite3
import time
from contextlib import closing, suppress

import psutil

from tests.support.waiting import eventually

LEASE_S = 6


class Faults:
    def __init__(self, service, postgres, random):
        self.service, self.postgres, self.random = service, postgres, random
        self.belongings = []  # each folder's

    def _one(self, part):
        return self.random.choice(eventually(lambda: self.service.processes(part)))

    def _kill(self, process):
        with suppress(psutil.NoSuchProcess):
            process.kill()

    def kill_worker(self):
        self._kill(self._one("worker"))

    def edit_while_workers_are_dead(self):
        """The users write twice: while the programs still count as alive, and once they no longer do."""
        launcher = psutil.Process(self.service.launcher.pid)
        launcher.suspend()  # or it would start new workers
        try:
            for child in launcher.children():
                with suppress(psutil.Error):
                    if not (child.name().endswith("-server") or "web" in child.cmdline()):
                        child.kill()
            self._edit("just after a crash", quiet=False)
            time.sleep(LEASE_S + 2)
            self._edit("while the workers were dead", quiet=True)
        finally:
            launcher.resume()

    def _edit(self, when, quiet):
        for each in self.belongings:
            if each.hands.acquire(blocking=False):  # else its user is in the middle of a rollback
                each.write(when, lambda: quiet, large=quiet)
                each.hands.release()

    def kill_web(self):
        master = self._one("web")
        self._kill(self.random.choice([master, *master.children()]))

    def kill_launcher(self):
        self.service.stop(signal.SIGKILL)
        self.service.start()

    def kill_redis(self):
        self._kill(self._one("redis"))

    def freeze_worker(self):
        with suppress(psutil.NoSuchProcess):
            worker = min(
                self.service.processes("worker") or [self._one("worker")], key=psutil.Process.create_time
            )
            worker.suspend()
            time.sleep(LEASE_S + 3)
            worker.resume()

    def empty_redis(self):
        def emptied():
            with suppress(Exception):
                return self.service.redis().flushall()

        eventually(emptied)

    def restart_database(self):
        if self.postgres:
            self.postgres.stop()
            self.postgres.start()
        else:  # SQLite has no server: another program keeps it locked for a while
            with closing(sqlite3.connect(self.service.home.database_file, timeout=60)) as intruder:
                intruder.execute("BEGIN IMMEDIATE")
                time.sleep(2)

    def drop_messages(self):
        self._bend_broker("0.5 0")

    def double_messages(self):
        self._bend_broker("0 1")

    def _bend_broker(self, shares):
        (switch := self.service.home.path / "broker").write_text(shares)
        time.sleep(2)
        switch.unlink()


WEIGHTS = {
    "kill_worker": 5,
    "edit_while_workers_are_dead": 1,
    "kill_web": 2,
    "kill_launcher": 1,
    "kill_redis": 3,
    "freeze_worker": 1,
    "empty_redis": 1,
    "restart_database": 2,
    "drop_messages": 3,
    "double_messages": 2,
}


def schedule(count, random):
    """Every kind once, then more by weight."""
    names = [*WEIGHTS, *random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=max(0, count - len(WEIGHTS)))]
    random.shuffle(names)
    return names
