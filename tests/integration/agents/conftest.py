import os

import pytest

from tests.support.model_server import ModelServer
from tests.support.real_agents import private_environ


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def use_environ(monkeypatch):
    """Replaces the whole environment, so that no login, key or agent of this machine can be found."""

    def replace(environ):
        for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(name)
        for name, value in environ.items():
            monkeypatch.setenv(name, value)

    return replace


@pytest.fixture
def bare_environ(use_environ, tmp_path):
    use_environ(private_environ(tmp_path))
