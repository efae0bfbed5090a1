"""`autopilot up`: every part of the service under one foreground process."""

import fcntl
import http.client
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from app.build import build_id
from app.core.failures import Fault
from app.disk import disk_errors, full_disk_problem, write_whole
from app.home import Home
from app.server.children import Child, end_leftovers, remember
from app.server.embedded_redis import EmbeddedRedis
from app.server.output import drop_unwritable_output
from app.settings import Settings, url_of

READY_TIMEOUT_S = 90
STOP_TIMEOUT_S = 8
PORT_PATIENCE_S = 3
OURSELVES = (sys.executable, "-I", "-m", "app.cli.main")  # -I keeps the current folder off the import path


def listen(host: str, port: int, patience_s: float = 0) -> socket.socket:
    """Held by the launcher, so that requests wait while a part restarts."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family, backlog=4096)
        except OSError as error:
            if time.monotonic() >= deadline:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
                raise Fault(f"Cannot listen on {host}:{port}: {cause}. Choose another with --port.") from None
        time.sleep(0.1)


class Launcher:
    def __init__(self, settings: Settings, program: Sequence[str] = OURSELVES) -> None:
        self._settings, self._program, self._home = settings, program, Home(settings.home)
        self._redis = EmbeddedRedis(self._home)
        self._children: list[Child] = []
        self._children_file = self._home.path / "children.json"
        self._stop_signals: list[signal.Signals] = []
        self._wakeups, self._waker = socket.socketpair()

    @disk_errors("run the service")
    def run(self, on_ready: Callable[[dict[str, object]], None]) -> None:
        drop_unwritable_output()
        self._home.create()
        with self._home.launcher_lock.open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Fault(
                    f"The service in {self._home.path} is already up. `autopilot down` stops it."
                ) from None
            end_leftovers(self._children_file)
            self._home.service_file.unlink(missing_ok=True)
            self._catch_signals()
            try:
                addresses = self._start()
                if not self._stop_signals:
                    write_whole(self._home.service_file, json.dumps(addresses).encode())
                    on_ready(addresses)
                self._supervise()
            finally:
                self._stop()

    def _start(self) -> dict[str, object]:
        settings, build = self._settings, build_id()
        if problem := full_disk_problem(self._home.path):
            raise Fault(problem)
        if settings.redis_url:
            from app.live.connection import refuse_old_redis

            refuse_old_redis(settings.redis_url)
        self._web = listen(settings.host, settings.port, PORT_PATIENCE_S)
        self._flower = flower_listener(settings, self._web.getsockname()[1])
        url, flower_url = _url(self._web), _url(self._flower)
        settings.effective_token  # noqa: B018 - generated before any client looks for it
        migration = self._add("migrate", [*self._program, "migrate"])
        if not settings.redis_url:
            self._start_redis(migration)
        self._add_server("flower", self._flower)
        self._await(lambda: not migration.alive, but=(migration,))
        if migration.process and migration.process.returncode:
            raise Fault("The database could not be prepared.")
        if not self._stop_signals:
            self._children.remove(migration)
            self._add_server("web", self._web)
            for _ in range(settings.workers):
                self._add("worker", [*self._program, "worker"])
        self._await(lambda: self._is_ready(url))
        self._await(lambda: _get(flower_url, "/") is not None)
        return {"pid": os.getpid(), "url": url, "flower_url": flower_url, "build": build}

    def _start_redis(self, migration: Child) -> None:
        redis = self._add("redis", self._redis.prepare())
        self._await(lambda: self._redis.answers() or not redis.alive, but=(migration, redis))
        if not redis.alive and self._set_damaged_data_aside():
            self._restart(redis)
        self._await(self._redis.answers, but=(migration,))

    def _set_damaged_data_aside(self) -> bool:
        if damaged := self._redis.is_damaged():
            _say(
                f"Redis's data is damaged, and was moved to {self._redis.set_aside()}. "
                "A turn that had started goes to a person; all else goes on."
            )
        return damaged

    def _restart(self, child: Child) -> None:
        child.restart()
        remember(self._children, self._children_file)

    def _add(self, name: str, argv: Sequence[str], descriptors: Sequence[int] = ()) -> Child:
        child = Child(name, argv, self._home.path, descriptors)
        self._children.append(child)
        child.start()
        remember(self._children, self._children_file)
        return child

    def _add_server(self, name: str, listener: socket.socket) -> None:
        self._add(name, [*self._program, name, "--fd", str(listener.fileno())], [listener.fileno()])

    def _is_ready(self, url: str) -> bool:
        state: dict[str, Any] = json.loads(_get(url, "/readyz") or "{}")
        return bool(
            state.get("database") == state.get("redis") == "ok" and state["workers"] >= self._settings.workers
        )

    def _await(self, condition: Callable[[], bool], but: Sequence[Child] = ()) -> None:
        deadline = time.monotonic() + READY_TIMEOUT_S
        while not (self._stop_signals or condition()):
            if dead := [child.name for child in self._children if child not in but and not child.alive]:
                log = f" Its log is in {self._redis.folder}." if dead[0] == "redis" else ""
                raise Fault(f"The {dead[0]} process ended while starting.{log}")
            if time.monotonic() > deadline:
                raise Fault(f"The service was not ready within {READY_TIMEOUT_S} s.")
            self._doze(0.03)

    def _supervise(self) -> None:
        while not self._stop_signals:
            self._doze(30 if all(child.alive for child in self._children) else 0.1)
            for child in self._children:
                if not self._stop_signals and child.needs_restart():
                    self._revive(child)

    def _revive(self, child: Child) -> None:
        """Whatever goes wrong here, the other parts run on, and this one is tried again."""
        try:
            if child.name == "redis":
                with suppress(OSError):  # it may start all the same
                    self._set_damaged_data_aside()
                    self._redis.prepare()
            self._restart(child)
            _say(f"Restarted the {child.name} process.")
        except Exception as error:
            _say(f"Could not restart the {child.name} process: {error}")

    def _stop(self) -> None:
        """Workers get a grace on SIGTERM, none on Ctrl-C. Redis goes last: they hand over through it."""
        self._home.service_file.unlink(missing_ok=True)
        gentle = self._stop_signals == [signal.SIGTERM]
        patience_s = STOP_TIMEOUT_S + (self._settings.shutdown_grace_s if gentle else 0)
        for last in (False, True):
            group = [child for child in self._children if (child.name == "redis") == last]
            for child in group:
                child.signal(signal.SIGINT if child.name == "worker" and not gentle else signal.SIGTERM)
            deadline = time.monotonic() + patience_s
            while any(child.alive for child in group) and time.monotonic() < deadline:
                self._doze(0.1)
            for child in group:
                child.kill()
        self._children_file.unlink(missing_ok=True)
        if not self._settings.redis_url and self._home.redis_socket.parent != self._home.path:
            shutil.rmtree(self._home.redis_socket.parent, ignore_errors=True)

    def _catch_signals(self) -> None:
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
                signal.signal(stop, lambda number, _: self._stop_signals.append(signal.Signals(number)))

    def _doze(self, seconds: float) -> None:
        """Sleep until a signal comes, such as a child's death."""
        if select.select([self._wakeups], [], [], seconds)[0]:
            self._wakeups.recv(1024)


def flower_listener(settings: Settings, web_port: int) -> socket.socket:
    if settings.flower_port is not None:
        return listen(settings.host, settings.flower_port)
    with suppress(Fault, OverflowError):
        return listen(settings.host, web_port + 1 if settings.port else 0)
    return listen(settings.host, 0)


def _url(listener: socket.socket) -> str:
    return url_of(*listener.getsockname()[:2])


def _get(url: str, path: str) -> bytes | None:
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=1)
    try:
        connection.request("GET", path)
        return connection.getresponse().read()
    except OSError, http.client.HTTPException:
        return None
    finally:
        connection.close()


def _say(line: str) -> None:
    print(line, file=sys.stderr)
