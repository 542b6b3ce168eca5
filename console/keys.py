"""Secrets for signing. They live in the store, so each gateway honours what another has signed."""

import secrets

from sqlalchemy import select

from postlion.store.console_schema import signing_keys
from postlion.store.database import Database, upsert


def signing_key(database: Database, purpose: str) -> str:
    """Made when it is first asked for."""
    with database.transaction() as connection:
        new = upsert(connection, signing_keys).on_conflict_do_nothing()
        connection.execute(new, {"purpose": purpose, "secret": secrets.token_urlsafe(48)})
        query = select(signing_keys.c.secret).where(signing_keys.c.purpose == purpose)
        return str(connection.execute(query).scalar_one())
