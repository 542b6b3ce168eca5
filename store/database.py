"""Transactions on the store. Its tables are created or migrated when it is first used."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cache
from itertools import chain
from typing import Any

from sqlalchemy import Connection, NullPool, QueuePool, Table, create_engine
from sqlalchemy.exc import SQLAlchemyError

from postlion.store.files import locked
from postlion.store.location import Location
from postlion.store.migrations import is_current
from postlion.store.settings import StoreSettings

_ROWS_IN_A_STATEMENT = 256
_MIGRATION_LOCK = int.from_bytes(b"postlion")  # PostgreSQL's advisory locks are named by number.
_ERASING_PATIENCE_MS = 1000
# Alembic's context is global, and a file lock is the whole process's.
_migrating = threading.Lock()


class Database(Location):
    def __init__(self, settings: StoreSettings, keep_open: bool = False) -> None:
        """`keep_open` keeps connections between uses, so the process must not fork after one."""
        super().__init__(settings)
        self._engine = create_engine(
            "postgresql+psycopg://" if self.is_shared else "sqlite://",
            creator=self.connect,
            poolclass=QueuePool if keep_open else NullPool,
            pool_pre_ping=keep_open and self.is_shared,
            hide_parameters=True,  # They hold mail.
        )
        self._is_migrated = False

    def transaction(self) -> AbstractContextManager[Connection]:
        """For writing. It is durable once the block has ended."""
        return self._begin("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[Connection]:
        """Waits for no writer, and holds none up."""
        return self._begin("BEGIN")

    def erase_deleted(self) -> None:
        """SQLite's write-ahead log keeps deleted mail until it happens to be overwritten.

        Emptying it shuts writers out while it waits for readers, and mail for the quarantine is
        among those writers. So behind a long reader it gives up, and leaves it to the next call.
        """
        if not self.is_shared:
            with self.access(), closing(self.connect()) as connection:
                connection.execute(f"PRAGMA busy_timeout = {_ERASING_PATIENCE_MS}")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _begin(self, sqlite_opening: str) -> Iterator[Connection]:
        if not self._is_migrated:
            self._migrate()
        with self.access(SQLAlchemyError), self._engine.begin() as connection:
            if not self.is_shared:
                connection.exec_driver_sql(sqlite_opening).close()
            yield connection

    def _migrate(self) -> None:
        with self.access(SQLAlchemyError), self._engine.connect() as connection:
            self._is_migrated = is_current(connection.exec_driver_sql, self.is_shared)
        if self._is_migrated:
            return
        # Slow to import, and done here because the owner of state_dir may not see root's Python.
        from postlion.store.migrations.upgrading import upgrade

        one_process = nullcontext() if self.is_shared else locked(self.state_dir, "migration")
        with (
            _migrating,
            one_process,
            self.access(SQLAlchemyError),
            self._engine.begin() as connection,
        ):
            if self.is_shared:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            else:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            upgrade(connection, self.name)
        self._is_migrated = True


def insert_many(connection: Connection, table: Table, rows: Sequence[Sequence[object]]) -> None:
    """Rows hold every column, in order. Several times cheaper than SQLAlchemy's own insert."""
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "postgresql":
        with cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    # executemany() gives up the GIL for each row, and a busy worker is slow to give it back.
    while rows:
        # Powers of two, so that there are few statements to prepare.
        count = min(_ROWS_IN_A_STATEMENT, 1 << len(rows).bit_length() - 1)
        cursor.execute(_insertion(table, count), list(chain.from_iterable(rows[:count])))
        rows = rows[count:]


@cache
def _insertion(table: Table, count: int) -> str:
    row = f"({','.join('?' * len(table.c))})"
    return f"INSERT INTO {table.name} VALUES {','.join([row] * count)}"


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update`, which each dialect offers separately."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
