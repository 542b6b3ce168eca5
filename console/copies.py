"""The copies of mail that the store holds, and what has been taught about them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import delete, func, select

from postlion.store.console_schema import history_identities
from postlion.store.database import Database, upsert
from postlion.store.history import History
from postlion.store.quarantine import NotHeldError, Quarantine
from postlion.store.records import Record
from postlion.store.schema import corrections, history, history_bodies, quarantine

_taught, _joined = corrections.c, history_identities.c
_READ_OF_SPAM = 256 * 1024  # Bytes. The words come first, and attachments after them.


class Copies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, record: Record) -> bytes | None:
        if record.quarantine_id:
            with suppress(NotHeldError):
                return Quarantine(self._database).raw(record.quarantine_id)
        if (body := History(self._database).body(record.id)) is not None:
            return body
        query = select(_taught.raw).where(_taught.identity == _joined.identity)
        with self._database.reading() as connection:
            taught: bytes | None = connection.scalar(query.where(_joined.id == record.id).limit(1))
        return taught

    def held_among(self, records: Sequence[Record]) -> set[str]:
        query = select(quarantine.c.id).where(
            quarantine.c.id.in_({r.quarantine_id for r in records})
        )
        with self._database.reading() as connection:
            return set(connection.scalars(query))

    def labels(self, records: Sequence[Record]) -> dict[int, str]:
        """For each record that has a copy: "ham", "spam", or empty if nothing was taught."""
        ids, held = [record.id for record in records], self.held_among(records)
        kept = select(history_bodies.c.id).where(history_bodies.c.id.in_(ids))
        taught = select(_joined.id, _taught.is_spam).where(_taught.identity == _joined.identity)
        with self._database.reading() as connection:
            found = dict.fromkeys(connection.scalars(kept), "")
            rows = connection.execute(taught.where(_joined.id.in_(ids)).order_by(_taught.id))
            found |= {row.id: _label(row.is_spam) for row in rows}
        return {r.id: "" for r in records if r.quarantine_id in held} | found

    def held_labels(self, held_ids: Collection[str]) -> dict[str, str]:
        query = select(quarantine.c.id, _taught.is_spam).where(
            quarantine.c.identity == _taught.identity, quarantine.c.id.in_(held_ids)
        )
        with self._database.reading() as connection:
            return {r.id: _label(r.is_spam) for r in connection.execute(query.order_by(_taught.id))}

    def label_of(self, identity: bytes) -> str:
        query = select(_taught.is_spam).where(_taught.identity == identity)
        with self._database.reading() as connection:
            newest = connection.scalar(query.order_by(_taught.id.desc()).limit(1))
        return "" if newest is None else _label(newest)

    def join(self, record: Record, identity: bytes) -> None:
        """Lets lists show what was taught about the record without reading its message."""
        oldest = select(func.min(history.c.id)).scalar_subquery()
        with self._database.transaction() as connection:
            connection.execute(delete(history_identities).where(_joined.id < oldest))
            new = upsert(connection, history_identities).on_conflict_do_nothing()
            connection.execute(new, {"id": record.id, "identity": identity})

    def recent_spam(self, most: int) -> Iterator[tuple[float, bytes]]:
        """When and what: reported spam, held mail, and kept mail that was tagged or refused."""
        mail, kept = quarantine.c, history_bodies.c
        was_caught = history.c.action.in_(["tag", "reject"])
        sources: list[tuple[Any, Any, Any, list[Any]]] = [
            (_taught.taught_at, _taught.raw, _taught.id, [_taught.is_spam]),
            (mail.held_at, mail.raw, mail.held_at, []),
            (kept.id / 1e9, kept.raw, kept.id, [history.c.id == kept.id, was_caught]),
        ]
        for moment, raw, order, where in sources:
            query = select(moment, func.substr(raw, 1, _READ_OF_SPAM)).where(*where)
            query = query.order_by(order.desc()).limit(most).execution_options(yield_per=50)
            with self._database.reading() as connection:
                yield from ((float(at), bytes(start)) for at, start in connection.execute(query))

    def good_mail(self) -> set[bytes]:
        """The identities of which the newest word is ham."""
        query = select(_taught.identity, _taught.is_spam).order_by(_taught.id)
        with self._database.reading() as connection:
            newest = {row.identity: row.is_spam for row in connection.execute(query)}
        return {identity for identity, is_spam in newest.items() if not is_spam}


def _label(is_spam: bool) -> str:
    return "spam" if is_spam else "ham"
