"""One suite, against both databases."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from app.core.failures import Fault, NotFound
from app.core.goal import Goal
from app.core.judgement import Judgement
from app.core.options import SessionOptions
from app.core.usage import UNKNOWN_USAGE
from app.server import parts
from app.settings import Settings
from app.store.database import Database
from app.store.listing import SessionSelection
from app.store.records import Notification, Receipt, Session, StoredAdvance, StoredPlan, Turn, new_id
from app.store.schema import migrate
from app.store.store import Store
from app.store.tables import metadata
from tests.conftest import DATABASES
from tests.support.servers import Postgres


@pytest.fixture(params=DATABASES)
def url(request, tmp_path):
    on_sqlite = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/a.db" if on_sqlite else request.getfixturevalue("postgres").new_database()
    migrate(Database(url))
    return url


@pytest.fixture
def store(url):
    store = Store(Database(url))
    yield store
    store.database.engine.dispose()


def add_session(store, created_at=1.5, **options):
    session = Session(
        new_id(), SessionOptions("/a", "agent", "model", **options), "/a", "default", created_at
    )
    store.add_session(session, None)
    return session


def test_the_migrations_give_exactly_the_declared_schema(store):
    migrate(store.database)  # a second time changes nothing
    with store.database.connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_newer_release_is_refused(store):
    with store.database.transaction(select(1)) as (connection, _):
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Fault, match="newer"):
        migrate(store.database)


def test_records_come_back_as_they_were_stored(store):
    session = add_session(store, checks=("pytest",), env={"A": "é"}, metadata={"n": 1, "b": True})
    turn = Turn(new_id(), session.id, 1, "user", "naïve 🙂\n\u2028", usage=UNKNOWN_USAGE)
    goal = Goal(
        new_id(), session.id, criteria=("a",), token_budget=2**40, last_verdict=Judgement(True, False, "r")
    )
    with store.transaction(session.id) as tx:
        tx.add(turn)
        tx.add(goal)
    assert [store.get(type(each), each.id) for each in (session, turn, goal)] == [session, turn, goal]


def test_a_change_that_fails_stores_nothing(store):
    session = add_session(store)
    with pytest.raises(NotFound), store.transaction(session.id) as tx:  # noqa: PT012
        tx.add(Turn(new_id(), session.id, 1, "user", "Hello."))
        tx.set(last_turn=1)
        tx.get(Goal, "missing")
    assert (store.get(Session, session.id), store.turns(session.id, 9)) == (session, [])


def test_writers_with_connections_of_their_own_lose_no_update(store, url):
    session = add_session(store)

    def count(_):
        own = Store(Database(url))
        for _ in range(25):
            with own.transaction(session.id) as tx:
                tx.set(last_turn=tx.session.last_turn + 1)
        own.database.engine.dispose()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    assert store.get(Session, session.id).last_turn == 100


def test_one_idempotency_key_creates_one_session_under_a_race(store):
    first = add_session(store)
    with ThreadPoolExecutor(6) as pool:
        earlier = list(
            pool.map(lambda _: store.add_session(replace(first, id=new_id()), Receipt("k", "f")), range(6))
        )
    assert earlier.count(None) == 1
    assert len(store.sessions(SessionSelection(), 9)) == 2


def test_paging_through_sessions_made_at_one_instant_misses_none(store):
    made = {add_session(store, metadata={"team": "a", "n": 7}).id for _ in range(5)}
    add_session(store, metadata={"team": "b", "n": 7})
    found, before = [], None
    while page := store.sessions(SessionSelection(metadata={"team": "a", "n": "7"}), 2, before):
        found += [each.id for each in page]
        before = (page[-1].created_at, page[-1].id)
    assert sorted(found) == sorted(made)


def test_archiving_the_same_frames_twice_keeps_each_once(store):
    session = add_session(store)
    for first, last in ((1, 300), (250, 450)):
        with store.transaction(session.id) as tx:
            tx.archive([(seq, str(seq)) for seq in range(first, last + 1)])
    assert store.archived_frames(session.id, 0) == [str(seq) for seq in range(1, 451)]


def test_deleting_a_session_leaves_no_row(store):
    session, goal_id = add_session(store, metadata={"a": "b"}), new_id()
    with store.transaction(session.id) as tx:
        tx.add(Turn(new_id(), session.id, 1, "user", "Hello."))
        tx.add(StoredPlan(session.id, 1, "turn", 1, "request", "plan"))
        tx.add(Goal(goal_id, session.id))
        tx.add(StoredAdvance(goal_id, 1, "active", None, None, 1, (), UNKNOWN_USAGE, None))
        tx.add(Receipt("key", "body", session.id, "id"))
        tx.add(Notification(new_id(), session.id, "phone", "{}"))
        tx.archive([(1, "{}")])

    def counts():
        return {
            store.database.read(select(func.count()).select_from(each))[0][0]
            for each in metadata.sorted_tables
        }

    assert counts() == {1}
    with store.transaction(session.id) as tx:
        tx.delete_session()
    assert counts() == {0}


def test_a_postgresql_that_asks_for_no_password_is_refused_while_the_sandbox_is_on(tmp_path):
    with Postgres(tmp_path, authentication="trust") as server:
        with pytest.raises(Fault, match="without a password"):
            parts.migrate(Settings(home=tmp_path, database_url=server.url()))
        parts.migrate(Settings(home=tmp_path, database_url=server.url(), sandbox="none"))


def test_a_notification_is_claimed_once_and_is_due_again_until_it_is_removed(store):
    session = add_session(store)
    with store.transaction(session.id) as tx:
        tx.add(Notification(new_id(), session.id, "phone", "{}", due_at=1))
    (due,) = store.due_notifications()
    assert [store.claim_notification(due, retry_at=2**40) for _ in range(2)] == [True, False]
    assert store.due_notifications() == []
    store.put_off_notification(due, retry_at=2)
    assert store.due_notifications() == [replace(due, due_at=2, tries=1)]
    store.remove_notification(due)
    assert store.due_notifications() == []


def test_sessions_from_before_stages_get_theirs(store):
    """The migration's statements, on rows that hold only what the release wrote."""
    olds = [("running", None, 0), ("needs_human", "human", 0), ("idle", "error", 0), ("idle", "done", 0)]
    olds += [("idle", "abandoned", 10), ("idle", "abandoned", 3)]
    made = [add_session(store) for _ in olds]
    for session, (status, outcome, turns_used) in zip(made, olds, strict=True):
        with store.transaction(session.id) as tx:
            tx.set(status=status, last_outcome=outcome)
            tx.add(Goal(new_id(), session.id, turn_budget=10, turns_used=turns_used))
    with store.database.transaction(select(1)) as (connection, _):
        for statement in import_module("migrations.versions.0005_stages").STATEMENTS:
            connection.exec_driver_sql(statement)
    assert [(now.stage, now.failure) for now in (store.get(Session, each.id) for each in made)] == [
        ("working", None),
        ("needs_you", None),
        ("needs_you", "error"),
        ("finished", None),
        ("needs_you", "out_of_turns"),
        ("finished", None),
    ]
