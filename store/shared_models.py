"""Model versions that several gateways share.

The database has the last word. Each gateway keeps copies in its state_dir and scores from those, so
it starts and works while the database is away.
"""

import re
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from postlion import PostlionError
from postlion.store import markers
from postlion.store.database import Database
from postlion.store.files import as_owner_of, locked, sync_folder, written_durably
from postlion.store.models import KEPT_VERSIONS, ModelStore
from postlion.store.schema import model_files
from postlion.store.settings import StoreSettings

_PLAIN_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
_columns = model_files.c


def current_models(settings: StoreSettings) -> ModelStore:
    """The site's versions, brought up to date. What is published or activated reaches all."""
    if settings.store is None:
        return ModelStore(settings.state_dir)
    models = SharedModels(Database(settings))
    models.fetch(every_version=True)
    return models


class SharedModels(ModelStore):
    def __init__(self, database: Database) -> None:
        super().__init__(database.state_dir)
        self._database = database

    def activate(self, name: str | None) -> None:
        with locked(self.state_dir, "models"):
            self._announce(name)
            super().activate(name)

    def fetch(self, every_version: bool = False) -> None:
        """Make the shared active version the active one here."""
        with locked(self.state_dir, "models"):
            with self._database.reading() as connection:
                active, shared = markers.read(connection).model, _versions(connection)
            if active is None:
                # A site that moves from SQLite brings its trained model along.
                if name := self.active_name():
                    self._announce(name)
                return
            for name in set(shared) - set(self.names()):
                if every_version or name == active:
                    self._download(name)
            if (active or None) != self.active_name():
                super().activate(active or None)
                self.delete_oldest(sparing=shared)

    def _announce(self, name: str | None) -> None:
        with self._database.transaction() as connection:
            previous = markers.read(connection).model
            markers.note_active_model(connection, name or "")
            if name and name not in _versions(connection):
                with as_owner_of(self.state_dir):
                    for file in (self.folder / name).iterdir():
                        row = {"version": name, "name": file.name, "content": file.read_bytes()}
                        connection.execute(insert(model_files), row)
            oldest = set(_versions(connection)[:-KEPT_VERSIONS]) - {name, previous}
            connection.execute(delete(model_files).where(_columns.version.in_(oldest)))

    def _download(self, name: str) -> None:
        of_version = _columns.version == name
        with self._database.reading() as connection, self.drafting(_plain(name)) as draft:
            for file_name in connection.scalars(select(_columns.name).where(of_version)).all():
                content = select(_columns.content).where(of_version, _columns.name == file_name)
                with written_durably(Path(draft, _plain(file_name))) as file:
                    file.write(connection.execute(content).scalar_one())
            sync_folder(draft)


def _versions(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(_columns.version).distinct()))


def _plain(name: str) -> str:
    if not _PLAIN_NAME.fullmatch(name):
        raise PostlionError(
            f"the store has a model file named {name!r}; run `postlion train` again"
        )
    return name
