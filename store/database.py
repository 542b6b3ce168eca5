"""The SQLite file in state_dir, or the PostgreSQL database that `store` names.

Its tables are created or migrated when it is first used. Every failure is a StoreError, whose text
holds neither mail nor the password.
"""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, NullPool, QueuePool, Table, create_engine, inspect
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from postlion import PostlionError
from postlion.store.files import DATABASE, as_owner_of, locked
from postlion.store.migrations import latest_revision, upgrade
from postlion.store.settings import StoreSettings, StoreUrl

_PATIENCE = 60  # Seconds to wait for another writer.
# Unless the URL says otherwise. A server that has vanished is given up within half a minute.
_POSTGRESQL_DEFAULTS = {
    "application_name": "postlion",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}
_MIGRATION_LOCK = int.from_bytes(b"postlion")  # PostgreSQL's advisory locks are named by number.
_migrating = (
    threading.Lock()
)  # Alembic's context is global, and a file lock is the whole process's.


class StoreError(PostlionError):
    """The database is out of reach, or refused."""


class Database:
    def __init__(self, settings: StoreSettings, keep_open: bool = False) -> None:
        """`keep_open` keeps connections between uses, so the process must not fork after one."""
        self.state_dir = settings.state_dir
        self.path = settings.state_dir / DATABASE
        self._url = url = settings.store
        self.is_shared = url is not None
        self.name = str(url or self.path)
        self._engine = create_engine(
            "postgresql+psycopg://" if url else "sqlite://",
            creator=(lambda: _connect_postgresql(url)) if url else self._connect_sqlite,
            poolclass=QueuePool if keep_open else NullPool,
            pool_pre_ping=keep_open and self.is_shared,
            hide_parameters=True,  # They hold mail.
        )
        self._is_migrated = False

    def exists(self) -> bool:
        """False where there is nothing to read, and looking would create the file."""
        return self.is_shared or self.path.exists()

    def transaction(self) -> AbstractContextManager[Connection]:
        """For writing. It is durable once the block has ended."""
        return self._begin("BEGIN IMMEDIATE")

    def reading(self) -> AbstractContextManager[Connection]:
        """Waits for no writer, and holds none up."""
        return self._begin("BEGIN")

    def erase_deleted(self) -> None:
        """SQLite's write-ahead log keeps deleted mail until it happens to be overwritten."""
        if not self.is_shared:
            with self._begin("PRAGMA wal_checkpoint(TRUNCATE)"):
                pass

    @contextmanager
    def _begin(self, sqlite_opening: str) -> Iterator[Connection]:
        driver_error = self._engine.dialect.loaded_dbapi.Error
        with nullcontext() if self.is_shared else as_owner_of(self.state_dir):
            try:
                if not self._is_migrated:
                    self._migrate()
                with self._engine.begin() as connection:
                    if not self.is_shared:
                        connection.exec_driver_sql(sqlite_opening).close()
                    yield connection
            except (SQLAlchemyError, driver_error) as error:
                # Later lines, and the exception itself, may quote a row.
                cause = str(error.orig if isinstance(error, DBAPIError) else error).split("\n")[0]
                cause = self._url.without_passwords(cause) if self._url else cause
                raise StoreError(f"cannot use {self.name}: {cause}") from None

    def _migrate(self) -> None:
        with self._engine.connect() as connection:
            is_current = _revision(connection) == latest_revision()
        if not is_current:
            one_process = nullcontext() if self.is_shared else locked(self.state_dir, "migration")
            with _migrating, one_process, self._engine.begin() as connection:
                if self.is_shared:
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                else:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                upgrade(connection, self.name)
        self._is_migrated = True

    def _connect_sqlite(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path, _PATIENCE, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
        return connection


def _connect_postgresql(url: StoreUrl) -> Any:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    parameters: dict[str, Any] = _POSTGRESQL_DEFAULTS | conninfo_to_dict(url.whole)
    # Prepared statements would break behind PgBouncer.
    return psycopg.connect(prepare_threshold=None, **parameters)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def insert_many(connection: Connection, table: Table, rows: Sequence[Sequence[object]]) -> None:
    """Rows hold every column, in order. Several times cheaper than SQLAlchemy's own insert."""
    if not rows:
        return
    target = f"{table.name} ({', '.join(table.c.keys())})"
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {target} VALUES ({','.join('?' * len(table.c))})", rows)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update`, which each dialect offers separately."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
