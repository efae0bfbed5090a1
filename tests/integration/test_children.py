"""The launcher signals only processes that are still its own."""

import os
import signal

import psutil

from app.server.children import Child
from tests.support.waiting import eventually


def test_a_child_that_ends_takes_its_group_along_and_its_id_is_never_signalled_again(tmp_path, monkeypatch):
    child = Child("part", ["sh", "-c", "sleep 600 & echo $! > draft; mv draft left; wait"], tmp_path)
    child.start()
    eventually((tmp_path / "left").exists)
    left = psutil.Process(int((tmp_path / "left").read_text()))
    child.signal(signal.SIGTERM)
    eventually(lambda: not child.alive)
    assert child.process.returncode == -signal.SIGTERM
    eventually(lambda: has_ended(left))

    sent = []
    monkeypatch.setattr(os, "kill", lambda *arguments: sent.append(arguments))
    monkeypatch.setattr(os, "killpg", lambda *arguments: sent.append(arguments))
    child.signal(signal.SIGTERM)
    child.kill()
    assert sent == []


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
