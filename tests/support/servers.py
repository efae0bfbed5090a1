"""Real PostgreSQL and Redis servers on loopback, each with a password."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import psycopg
import redis

from app.programs import install
from app.server.embedded_redis import find_server
from tests.support.waiting import eventually

PASSWORD = "only-for-tests"
# PostgreSQL and PgBouncer refuse to run as root.
NOT_AS_ROOT = ["unshare", "--user", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


def free_port():
    """Below the range that the kernel hands out, so that it is still free after a restart."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Server:
    stop_signal = signal.SIGKILL

    def start(self):
        self.process = subprocess.Popen(self.argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        eventually(self.answers)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # no checkpoint, as in a crash

    def __init__(self, folder, authentication="scram-sha-256"):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = shutil.which("initdb") or (debian and debian[-1]) or install("postgresql") / "bin/initdb"
        programs = Path(initdb).resolve().parent
        self.port, data, password = free_port(), folder / "postgres", folder / "postgres-password"
        password.write_text(PASSWORD)
        setup = ["-D", data, "-U", "autopilot", "-A", authentication, f"--pwfile={password}", "-E", "UTF8"]
        subprocess.run(
            [*NOT_AS_ROOT, programs / "initdb", *setup, "--no-sync"], check=True, capture_output=True
        )
        self.argv = [
            *NOT_AS_ROOT,
            programs / "postgres",
            "-D",
            data,
            "-h",
            "127.0.0.1",
            "-k",
            "",
            f"-p{self.port}",
        ]

    def url(self, database="postgres"):
        return f"postgresql://autopilot:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Server):
    """In transaction mode, with so few connections to PostgreSQL that its clients must share them."""

    def __init__(self, folder, postgres):
        self._postgres, self.port = postgres, free_port()
        (folder / "users").write_text(f'"autopilot" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        self.argv = [*NOT_AS_ROOT, self.program(), folder / "pgbouncer.ini"]

    @staticmethod
    def program():
        return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Redis(Server):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        server = find_server()
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --appendonly yes"
        self.argv = [server, *options.split(), "--appendfsync", "always", "--save", "", "--dir", folder]

    def answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False
