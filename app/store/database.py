"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, Executable, Result, create_engine, event, exc, make_url, text
lazy import psycopg

from app.core.failures import Unavailable
from app.home import Home
from app.settings import Settings

LOCK_WAIT_S = 20
CONNECTIONS = 10
PREPARED_AFTER_USES = 5
# The timeout frees the rows of a process that froze in mid-transaction. It is set in each one, because a
# pooler such as PgBouncer gives each transaction another connection.
BEGIN_ON_POSTGRES = text("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'")

Rows = Sequence[Any]


class Database:
    def __init__(self, url: str | URL) -> None:
        parsed = make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._writer: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        if self.is_sqlite:
            options: dict[str, object] = {"timeout": LOCK_WAIT_S}
        else:
            parsed = parsed.set(drivername="postgresql+psycopg")
            options = {"connect_timeout": 3, "prepare_threshold": None}
        self.engine = create_engine(
            parsed,
            connect_args=options,
            isolation_level="AUTOCOMMIT",  # a read is one statement, and `transaction` begins its own
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _configure_sqlite if self.is_sqlite else _configure_postgres)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with _outages(), self.engine.connect() as connection:
            yield connection

    def is_open_to_neighbours(self) -> bool:
        """Whether the server took this TCP connection without any credential."""
        with self.connection() as connection:
            link = getattr(connection.connection.driver_connection, "pgconn", None)
            on_tcp = link and not link.host.startswith(b"/")
            return bool(link and on_tcp and not link.used_password and "sslcert" not in self.engine.url.query)

    def read(self, query: Executable, parameters: Mapping[str, object] | None = None) -> Rows:
        with self.connection() as connection:
            return _first_statement(connection, query, parameters).all()

    @contextmanager
    def transaction(
        self, opening: Executable, parameters: Mapping[str, object] | None = None
    ) -> Iterator[tuple[Connection, Rows]]:
        """A writing transaction, and the rows of its opening query."""
        with self._writer, self.connection() as connection:
            driver = connection.connection.driver_connection
            try:
                if isinstance(driver, sqlite3.Connection):
                    _begin_immediate(driver)
                else:
                    _first_statement(connection, BEGIN_ON_POSTGRES)
                yield connection, connection.execute(opening, parameters).all()
                connection.commit()
            finally:
                if isinstance(driver, sqlite3.Connection) and not connection.invalidated:
                    driver.rollback()


def open_database(settings: Settings) -> Database:
    embedded = URL.create("sqlite", database=str(Home(settings.home).database_file))
    return Database(settings.database_url or embedded)


def _first_statement(
    connection: Connection, query: Executable, parameters: Mapping[str, object] | None = None
) -> Result[Any]:
    try:
        return connection.execute(query, parameters)
    except exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
    # The pooled connection predates a restart of the server.
    connection.rollback()
    return connection.execute(query, parameters)


def _configure_postgres(driver: psycopg.Connection[Any], _record: object) -> None:
    """Prepared statements spare the server its planning. A pooler would run one where it was not prepared.

    Only a pooler introduces itself under another process id than the server's own.
    """
    if driver.execute("SELECT pg_backend_pid()").fetchall() == [(driver.info.backend_pid,)]:
        driver.prepare_threshold = PREPARED_AFTER_USES
    driver.rollback()


def _configure_sqlite(driver: sqlite3.Connection, _record: object) -> None:
    driver.execute("PRAGMA foreign_keys = ON")
    driver.execute("PRAGMA synchronous = FULL")
    # SQLite's own knows only ASCII.
    driver.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)


def _begin_immediate(driver: sqlite3.Connection) -> None:
    """Wait for the write lock in Python: a wait inside SQLite would freeze every greenlet."""
    deadline = time.monotonic() + LOCK_WAIT_S
    driver.execute("PRAGMA busy_timeout = 0")
    try:
        while True:
            try:
                driver.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
            time.sleep(0.001)
    finally:
        driver.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_S * 1000}")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (
        exc.OperationalError,
        exc.InterfaceError,
        exc.InternalError,
        exc.TimeoutError,
        sqlite3.Error,
    ) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise Unavailable(f"The database is unavailable: {cause}") from error
