"""The SQLite file in state_dir, or the PostgreSQL database that `store` names, and the way to it.

This much needs no SQLAlchemy, whose import would double the time that `postlion explain` takes.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from postlion import PostlionError
from postlion.store.files import DATABASE, as_owner_of
from postlion.store.settings import StoreSettings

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


class StoreError(PostlionError):
    """The database is out of reach, or refused. The text holds neither mail nor the password."""


class Location:
    def __init__(self, settings: StoreSettings) -> None:
        self.state_dir = settings.state_dir
        self.path = settings.state_dir / DATABASE
        self._url = settings.store
        self.is_shared = self._url is not None
        self.name = str(self._url or self.path)

    def exists(self) -> bool:
        """False where there is nothing to read, and looking would create the file."""
        return self.is_shared or self.path.exists()

    @contextmanager
    def access(self, *errors: type[Exception]) -> Iterator[None]:
        """Every use goes inside. The driver's errors, and these, become a StoreError."""
        with nullcontext() if self.is_shared else as_owner_of(self.state_dir):
            try:
                yield
            except (self._driver().Error, *errors) as error:
                # Later lines, and the exception itself, may quote a row.
                cause = str(getattr(error, "orig", error)).split("\n")[0]
                cause = self._url.without_passwords(cause) if self._url else cause
                raise StoreError(f"cannot use {self.name}: {cause}") from None

    def connect(self) -> Any:
        """The driver's own connection."""
        if self._url:
            psycopg = self._driver()
            parameters = _POSTGRESQL_DEFAULTS | psycopg.conninfo.conninfo_to_dict(self._url.whole)
            # Prepared statements would break behind PgBouncer.
            return psycopg.connect(prepare_threshold=None, **parameters)
        if not self.path.exists():
            self.path.touch(0o600)
        connection = sqlite3.connect(self.path, _PATIENCE, check_same_thread=False)
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    def _driver(self) -> Any:
        if not self.is_shared:
            return sqlite3
        import psycopg.conninfo

        return psycopg
