import gc
import json
import signal
import zlib
from contextlib import contextmanager

import pytest

from app.cli.main import GC_THRESHOLDS
from tests.support.model_server import ModelServer
from tests.support.servers import Postgres, free_port
from tests.support.service import Service

DATABASES = ("sqlite", "postgres")
OTHER_ORIGIN = f"http://127.0.0.1:{free_port()}"
SHARED_SETTINGS = f"shutdown_grace_s = 1.5\nallowed_origins = {json.dumps([OTHER_ORIGIN])}"
SLOWEST_GROUPS = ("postgres", "test_crash_points", "opencode", "test_outages", "test_dead_workers")
# These wait for `make test-all`, as do the real agents, so that `make test` stays short.
SLOW_FILES = (
    "test_crash_points",
    "test_broker",
    "test_fallbacks",
    "test_upgrade",
    "test_fuzzing",
    "test_builds",
    "test_deployment",
    "test_full_disk",
    "test_install",
    "test_limits",
    "test_real_package",
    "test_races",
    "test_dead_workers",
    "test_outages",
    "test_pgbouncer",
    "test_pruning",
)

# A shell's `&` ignores SIGINT, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(*GC_THRESHOLDS)


def pytest_collection_finish():
    gc.freeze()  # spares every later collection the modules and the thousands of test items


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A server takes seconds to start, so the tests that can share one go to the same process."""

    def group_of(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if item.get_closest_marker("toolchains"):
            return f"{item.path.stem}-{zlib.crc32(item.name.encode()) % 4}"  # too many for one process
        return "postgres" if "postgres" in parameters.values() else parameters.get("agent", item.path.stem)

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
        if item.path.stem in SLOW_FILES or any(map(item.get_closest_marker, ("real_agent", "toolchains"))):
            item.add_marker(pytest.mark.slow)
    items.sort(key=lambda item: (*SLOWEST_GROUPS, group_of(item)).index(group_of(item)))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


def database_environ(request):
    """For a fixture whose parameter is one of DATABASES: the variables that give a service a new one."""
    if request.param == "sqlite":
        return {}
    return {"AUTOPILOT_DATABASE_URL": request.getfixturevalue("postgres").new_database()}


@contextmanager
def running(root, **options):
    with ModelServer() as model, Service(root, model, **options) as service:
        service.script()
        yield service


@pytest.fixture(scope="session")
def shared_sqlite(tmp_path_factory):
    root = tmp_path_factory.mktemp("sqlite")
    with running(
        root, settings=SHARED_SETTINGS, tables=f'[remotes.own]\nprefix = "file://{root}"\n'
    ) as service:
        yield service


@pytest.fixture(scope="session")
def shared_postgres(tmp_path_factory, postgres):
    environ = {"AUTOPILOT_DATABASE_URL": postgres.new_database()}
    with running(tmp_path_factory.mktemp("on-postgres"), environ=environ) as service:
        yield service


@pytest.fixture
def service(shared_sqlite):
    """A running service that other tests have used, and will. A test may break what mends itself."""
    yield shared_sqlite
    shared_sqlite.settle()


@pytest.fixture(params=DATABASES)
def either_service(request):
    shared = request.getfixturevalue(f"shared_{request.param}")
    yield shared
    shared.settle()
