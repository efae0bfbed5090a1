"""PostgreSQL behind PgBouncer, which gives each transaction another connection."""

from contextlib import ExitStack

import pytest
from sqlalchemy import func, select

from app.core.failures import Unavailable
from app.store.database import Database
from tests.conftest import running
from tests.support.scripts import MET, NOT_YET
from tests.support.servers import PgBouncer

pytestmark = pytest.mark.skipif(not PgBouncer.program(), reason="pgbouncer is not installed")


@pytest.fixture(scope="module")
def pgbouncer(tmp_path_factory, postgres):
    with PgBouncer(tmp_path_factory.mktemp("pgbouncer"), postgres) as server:
        yield server


def test_goals_are_reached_side_by_side(tmp_path, pgbouncer):
    with running(tmp_path, environ={"AUTOPILOT_DATABASE_URL": pgbouncer.new_database()}) as service:
        service.script(judge=[NOT_YET, NOT_YET, MET])
        goals = [service.session().goal() for _ in range(4)]
        assert {service.goal_at_rest(goal)["status"] for goal in goals} == {"satisfied"}
        assert "unavailable" not in service.log()
        assert "Traceback" not in service.log()


def test_a_frozen_transaction_loses_its_locks_and_cannot_commit(pgbouncer):
    database, lock = Database(pgbouncer.new_database()), select(func.pg_advisory_xact_lock(1))
    frozen = ExitStack()
    frozen.enter_context(database.transaction(lock))
    with database.transaction(lock):
        pass  # it has waited until the server ended the frozen one
    with pytest.raises(Unavailable):
        frozen.close()


def test_no_setting_is_left_for_the_poolers_other_clients(pgbouncer):
    database = Database(pgbouncer.new_database())
    setting = select(func.current_setting("idle_in_transaction_session_timeout"))
    with database.transaction(setting) as (_, inside):
        pass
    assert (inside, database.read(setting)) == ([("5s",)], [("0",)])
