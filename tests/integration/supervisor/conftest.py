"""The service's parts in this process, on real Redis and SQLite, with no worker to take the tasks."""

import subprocess

import pytest

from app.server.embedded_redis import EmbeddedRedis
from app.server.parts import migrate
from app.settings import load_settings
from app.wiring import build_service
from tests.support.model_server import ModelServer
from tests.support.service import Service
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def unstarted(tmp_path_factory):
    """Gives folders and scripts, like any test's service, but is never started."""
    with ModelServer() as model:
        yield Service(tmp_path_factory.mktemp("parts"), model)


@pytest.fixture(scope="package")
def parts(unstarted):
    settings = load_settings(unstarted.environ)
    migrate(settings)
    service = build_service(settings)

    embedded = EmbeddedRedis(unstarted.home)
    with subprocess.Popen(embedded.prepare()) as redis:
        try:
            eventually(embedded.answers)
            yield service
        finally:
            redis.kill()
