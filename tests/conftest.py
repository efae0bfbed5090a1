import signal
from contextlib import contextmanager

import pytest

from tests.support.model_server import ModelServer
from tests.support.servers import Postgres
from tests.support.service import Service

DATABASES = ("sqlite", "postgres")

# A shell's `&` ignores SIGINT, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@contextmanager
def running(root, **options):
    with ModelServer() as model, Service(root, model, **options) as service:
        service.script()
        yield service


@pytest.fixture(scope="session")
def shared_sqlite(tmp_path_factory):
    with running(tmp_path_factory.mktemp("sqlite")) as service:
        yield service


@pytest.fixture(scope="session")
def shared_postgres(tmp_path_factory, postgres):
    environ = {"AUTOPILOT_DATABASE_URL": postgres.new_database()}
    with running(tmp_path_factory.mktemp("on-postgres"), environ=environ) as service:
        yield service


@pytest.fixture
def service(shared_sqlite):
    """A running service that other tests have used, and will."""
    yield shared_sqlite
    shared_sqlite.settle()


@pytest.fixture(params=DATABASES)
def either_service(request):
    shared = request.getfixturevalue(f"shared_{request.param}")
    yield shared
    shared.settle()


@pytest.fixture
def own_service(tmp_path):
    """`with own_service(**options) as service`: one that the test may break."""
    return lambda **options: running(tmp_path, **options)
