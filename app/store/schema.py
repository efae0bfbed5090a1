"""Bringing a database up to the declared schema."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select

from app.core.failures import Fault
from app.store.database import Database

MIGRATION_LOCK = 0x4155544F


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """All or nothing, and one process at a time."""
    if database.is_sqlite:
        with database.connection() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            # Alembic rebuilds a SQLite table to alter it, which would cascade to its children.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    lock = select(1 if database.is_sqlite else func.pg_advisory_xact_lock(MIGRATION_LOCK))
    try:
        with database.transaction(lock) as (connection, _):
            command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise Fault(f"The database was written by a newer Autopilot. Upgrade this one. ({error})") from error
    finally:
        database.engine.dispose()
