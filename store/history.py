"""The history of verdicts: writing it in batches, and finding things in it.

No query reads more than a bounded number of rows, however long the history is.
"""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, or_, select

from postlion.store import traffic
from postlion.store.database import Database, insert_many
from postlion.store.lookup import END_OF_TIME, Page, as_page, find, keys_of
from postlion.store.records import Record
from postlion.store.schema import TO_REVIEW, history, history_bodies, history_keys
from postlion.store.text import storable

SCANNED_ROWS = 50_000  # For one page of a search by part of a subject or address.
_columns = history.c


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        records: Sequence[Record],
        bodies: Mapping[int, bytes] | None = None,
        is_retry: bool = False,
    ) -> None:
        """`is_retry` leaves out what is there: a commit may work and its answer get lost."""
        with self._database.transaction() as connection:
            if is_retry:
                ids = [record.id for record in records]
                span = select(_columns.id).where(_columns.id.between(min(ids), max(ids)))
                known = set(connection.scalars(span))
                records = list({r.id: r for r in records if r.id not in known}.values())
            insert_many(connection, history, records)
            insert_many(connection, history_keys, keys_of(records))
            if bodies:
                kept = [(record.id, bodies[record.id]) for record in records if record.id in bodies]
                insert_many(connection, history_bodies, kept)
            traffic.count(connection, records)

    def get(self, history_id: int) -> Record | None:
        if not 0 <= history_id <= END_OF_TIME:
            return None
        with self._database.reading() as connection:
            return next(iter(_newest(connection, [_columns.id == history_id], 1)), None)

    def body(self, history_id: int) -> bytes | None:
        """The message, while `history.body_days` keeps it. Held mail is in the quarantine."""
        if not 0 <= history_id <= END_OF_TIME:
            return None
        with self._database.reading() as connection:
            query = select(history_bodies.c.raw).where(history_bodies.c.id == history_id)
            raw: bytes | None = connection.scalar(query)
        return raw

    def find(self, name: str, limit: int = 50, before: int | None = None) -> Page:
        """By a whole queue ID (ours or the next hop's), Message-ID, quarantine ID or address."""
        with self._database.reading() as connection:
            return find(connection.exec_driver_sql, name, limit, _clipped(before))

    def search(
        self,
        *,
        action: str = "",
        address: str = "",
        subject: str = "",
        to_review: bool = False,
        limit: int = 50,
        before: int | None = None,
    ) -> Page:
        """`address` and `subject` match any part. `to_review` keeps unsure and novel mail."""
        indexed: list[ColumnElement[bool]] = [_columns.id < _clipped(before)]
        if action:
            indexed.append(_columns.action == storable(action))
        if to_review:
            indexed.append(TO_REVIEW)  # type: ignore[arg-type]
        scanned = [_holds(subject, "subject")] if subject else []
        if address:
            scanned.append(_holds(address, "author", "sender", "recipients"))
        with self._database.reading() as connection:
            floor = None
            if scanned or (action and to_review):
                ids = select(_columns.id).where(*indexed[:2]).order_by(_columns.id.desc())
                floor = connection.scalar(ids.offset(SCANNED_ROWS - 1).limit(1))
                scanned.append(_columns.id >= (floor or 0))
            page = as_page(_newest(connection, [*indexed, *scanned], limit + 1), limit)
        return page if page.next_before else page._replace(next_before=floor)


def _clipped(before: int | None) -> int:
    return END_OF_TIME if before is None else max(0, min(before, END_OF_TIME))


def _holds(text: str, *columns: str) -> ColumnElement[bool]:
    return or_(*(_columns[name].icontains(storable(text), autoescape=True) for name in columns))


def _newest(connection: Connection, where: list[ColumnElement[bool]], limit: int) -> list[Record]:
    query = select(history).where(*where).order_by(_columns.id.desc()).limit(limit)
    return [Record(*row) for row in connection.execute(query)]
