"""Two small values, which tell each gateway when the shared model or corrections have changed."""

import secrets
from typing import NamedTuple

from sqlalchemy import Connection, select

from postlion.store.database import upsert
from postlion.store.schema import markers


class Markers(NamedTuple):
    model: str | None = None  # Empty for the starter; None until a gateway has set it.
    corrections: str | None = None


def read(connection: Connection) -> Markers:
    values = {row.name: row.value for row in connection.execute(select(markers))}
    return Markers(*map(values.get, Markers._fields))


def note_active_model(connection: Connection, name: str) -> None:
    _set(connection, "model", name)


def note_new_corrections(connection: Connection) -> None:
    _set(connection, "corrections", secrets.token_hex(8))


def _set(connection: Connection, name: str, value: str) -> None:
    """This locks the row, so transactions that start with it run one after another."""
    row = upsert(connection, markers).values(name=name, value=value)
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"value": value}))
