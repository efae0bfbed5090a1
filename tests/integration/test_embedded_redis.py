"""Which Redis is used, and which of its data counts as damaged."""

import os
import socketserver
import subprocess
import threading

import pytest
import redis

from app.core.failures import Fault
from app.home import Home
from app.live.connection import refuse_old_redis
from app.programs import install
from app.server.embedded_redis import EmbeddedRedis, find_server
from tests.support.waiting import eventually


@pytest.fixture
def embedded(tmp_path):
    """A stopped Redis that holds some data."""
    home = Home(tmp_path)
    embedded = EmbeddedRedis(home)
    with subprocess.Popen(embedded.prepare()) as server:
        eventually(embedded.answers)
        with redis.Redis(unix_socket_path=str(home.redis_socket)) as client:
            client.set("key", "value" * 20)
        server.kill()
    return embedded


def rewrite(embedded, pattern, change):
    (file,) = embedded.folder.glob(f"*/{pattern}")
    file.write_bytes(change(file.read_bytes()))


def put_on_path(folder, monkeypatch, script):
    (folder := folder / "bin").mkdir()
    (folder / "redis-server").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "redis-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder / "redis-server"


DAMAGE = {
    "a zeroed tail": ("*.incr.aof", lambda data: data + bytes(4096)),
    "a bad first record": ("*.incr.aof", lambda data: b"garbage" + data[7:]),
    "an unknown command": ("*.incr.aof", lambda data: b"*1\r\n$4\r\nWHAT\r\n" + data),
    "a zeroed base": ("*.base.rdb", lambda data: bytes(len(data))),
    "a garbled list of files": ("*.manifest", lambda data: b"garbage\n"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_data_that_redis_cannot_read_is_damaged(embedded, damage):
    rewrite(embedded, *DAMAGE[damage])
    assert embedded.is_damaged()


def test_a_last_write_that_was_cut_short_is_no_damage(embedded):
    rewrite(embedded, "*.incr.aof", lambda data: data[:-10])
    assert not embedded.is_damaged()


def test_a_program_that_cannot_start_is_no_damage(embedded, tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, "exit 1")
    assert not embedded.is_damaged()


def test_what_is_set_aside_is_kept_whole(embedded):
    def contents(folder):
        return {file.name: file.read_bytes() for file in folder.glob("*/*")}

    before = contents(embedded.folder)
    assert contents(embedded.set_aside()) == before != {}
    assert os.listdir(embedded.folder) == []


@pytest.mark.parametrize(("version", "is_used"), [("6.0.16", False), ("7.0.15", True), ("10.0.0", True)])
def test_a_redis_on_path_is_used_unless_it_is_too_old(tmp_path, monkeypatch, version, is_used):
    private = install("valkey-server") / "bin/valkey-server"
    on_path = put_on_path(tmp_path, monkeypatch, f"echo 'Redis server v={version} sha=00000000:0 bits=64'")

    assert find_server() == (on_path if is_used else private)


class OldRedis(socketserver.StreamRequestHandler):
    """Answers every command as Redis 6.0 answers INFO."""

    def handle(self):
        info = b"# Server\r\nredis_version:6.0.16\r\n"
        for line in self.rfile:
            if line.startswith(b"*"):
                self.wfile.write(b"$%d\r\n%s\r\n" % (len(info), info))


def test_an_external_redis_that_is_too_old_is_refused_with_its_version():
    with socketserver.TCPServer(("127.0.0.1", 0), OldRedis) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(Fault, match=r"is Redis 6\.0\.16, and Autopilot needs Redis 7"):
            refuse_old_redis(f"redis://127.0.0.1:{server.server_address[1]}")
