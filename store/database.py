"""The SQLite file in state_dir, created and migrated when it is first opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from postlion import PostlionError
from postlion.store.files import DATABASE, as_owner_of

_PATIENCE = 60  # Seconds to wait for another writer.


class Database:
    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.path = state_dir / DATABASE
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            poolclass=NullPool,
            connect_args={"timeout": _PATIENCE},
            hide_parameters=True,  # They hold mail.
        )
        self._is_migrated = False

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with as_owner_of(self.state_dir):
            if not self.path.exists():
                self.path.touch(0o600)
            try:
                with self._engine.begin() as connection:
                    connection.exec_driver_sql("PRAGMA secure_delete = ON")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    if not self._is_migrated:
                        _migrate(connection)
                    yield connection
                self._is_migrated = True
            except DBAPIError as error:
                raise PostlionError(f"cannot use {self.path}: {error.orig}") from error
            except CommandError as error:
                raise PostlionError(f"{self.path} is from a later release: {error}") from error


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "postlion.store:migrations")
    command.upgrade(config, "head")
