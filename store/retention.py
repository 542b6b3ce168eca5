"""Delete what the settings no longer keep, in transactions short enough for mail to wait on."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, delete, select

from postlion.store import schema
from postlion.store.database import Database
from postlion.store.lookup import first_key
from postlion.store.records import NANOSECONDS
from postlion.store.settings import StoreSettings

COUNTS_DAYS = 400  # The hourly counts name nobody, so charts may look further back.
_DAY = 86_400
_ROWS, _MESSAGES = 5_000, 100  # In one transaction.


def expire(database: Database, settings: StoreSettings, now: float) -> Iterator[None]:
    """Yields after each transaction, so that the caller can do other work in between."""
    if not database.exists():
        return
    days = settings.history.days
    verdicts_from = int((now - days * _DAY) * NANOSECONDS)
    bodies_from = int((now - min(days, settings.history.body_days) * _DAY) * NANOSECONDS)
    held, waiting = schema.quarantine.c, schema.quarantine_recipients.c
    is_expired = held.held_at < now - settings.quarantine.days * _DAY
    history, bodies, keys = schema.history.c, schema.history_bodies.c, schema.history_keys.c
    hours = schema.hourly_counts.c.hour
    steps: list[tuple[Column[Any], ColumnElement[bool], int]] = [
        (bodies.id, bodies.id < bodies_from, _MESSAGES),
        (
            waiting.quarantine_id,
            waiting.quarantine_id.in_(select(held.id).where(is_expired)),
            _ROWS,
        ),
        (held.id, is_expired, _MESSAGES),
        (history.id, history.id < verdicts_from, _ROWS),
        (keys.key, keys.key < first_key(verdicts_from), _ROWS),
        (hours, hours < int((now - max(days, COUNTS_DAYS) * _DAY) // 3600), _ROWS),
    ]
    for column, is_old, most in steps:
        some = select(column).where(is_old).limit(most).correlate(None)
        deleted = most
        while deleted >= most:
            with database.transaction() as connection:
                deleted = connection.execute(delete(column.table).where(column.in_(some))).rowcount
            yield
    database.erase_deleted()
