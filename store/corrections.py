"""The log of corrections. It keeps each message until it is forgotten.

A teacher has one entry for a message. Several may disagree: the newest counts, and forgetting
it brings the one before back.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from postlion.store import markers
from postlion.store.database import Database
from postlion.store.schema import corrections
from postlion.store.settings import StoreSettings
from postlion.store.text import storable

OPERATOR = ""
_BATCH = 100
_columns = corrections.c


class Correction(NamedTuple):
    id: int
    identity: bytes
    is_spam: bool
    teacher: str
    taught_at: float
    fingerprint: bytes


class Reported(NamedTuple):
    identity: bytes
    fingerprint: bytes
    raw: bytes


class CorrectionLog:
    def __init__(self, settings: StoreSettings) -> None:
        self._database = Database(settings)

    def entries(self) -> list[Correction]:
        """Oldest first."""
        if not self._database.exists():
            return []
        query = select(*(_columns[name] for name in Correction._fields)).order_by(_columns.id)
        with self._database.reading() as connection:
            return [Correction(*row) for row in connection.execute(query)]

    def messages(self, ids: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        for start in range(0, len(ids), _BATCH):
            wanted = _columns.id.in_(ids[start : start + _BATCH])
            with self._database.reading() as connection:
                rows = connection.execute(select(_columns.id, _columns.raw).where(wanted)).all()
            yield from sorted((row.id, row.raw) for row in rows)

    def add(self, messages: Iterable[Reported], is_spam: bool, teacher: str) -> int:
        """Return how many were news."""
        added, teacher = 0, storable(teacher)
        # Mail is read between the transactions, during which root acts as the service user.
        remaining = iter(messages)
        while batch := list(islice(remaining, _BATCH)):
            with self._database.transaction() as connection:
                markers.note_new_corrections(connection)
                added += sum(_add(connection, message, is_spam, teacher) for message in batch)
        return added

    def renew_fingerprints(self, by_id: Mapping[int, bytes]) -> None:
        if not by_id:
            return
        with self._database.transaction() as connection:
            for number, fingerprint in by_id.items():
                row = update(corrections).where(_columns.id == number)
                connection.execute(row.values(fingerprint=fingerprint))

    def forget(self, identities: Iterable[bytes], teacher: str | None = None) -> int:
        """What anybody, or else this teacher, taught about these messages."""
        whose = [] if teacher is None else [_columns.teacher == storable(teacher)]
        return self._delete([[_columns.identity == identity, *whose] for identity in identities])

    def forget_teacher(self, teacher: str) -> int:
        return self._delete([[_columns.teacher == storable(teacher)]])

    def _delete(self, conditions: list[list[ColumnElement[bool]]]) -> int:
        with self._database.transaction() as connection:
            markers.note_new_corrections(connection)
            deleted = sum(
                connection.execute(delete(corrections).where(*c)).rowcount for c in conditions
            )
        self._database.erase_deleted()
        return deleted


def _add(connection: Connection, message: Reported, is_spam: bool, teacher: str) -> bool:
    if _is_known(connection, message.identity, is_spam, teacher):
        return False
    own = (_columns.identity == message.identity) & (_columns.teacher == teacher)
    connection.execute(delete(corrections).where(own))
    row = message._asdict() | {"is_spam": is_spam, "teacher": teacher}
    connection.execute(insert(corrections), row | {"taught_at": time.time()})
    return True


def _is_known(connection: Connection, identity: bytes, is_spam: bool, teacher: str) -> bool:
    """Whether the teacher has said so, and nobody has said otherwise since."""
    earlier = select(_columns.teacher, _columns.is_spam).where(_columns.identity == identity)
    for row in connection.execute(earlier.order_by(_columns.id.desc())).all():
        if row.is_spam != is_spam:
            return False
        if row.teacher == teacher:
            return True
    return False


def in_force(entries: Sequence[Correction], per_user: int) -> list[Correction]:
    """The newest word on each message, out of each user's latest reports. Oldest first."""
    taken: dict[str, int] = {}
    newest: dict[bytes, Correction] = {}
    for entry in reversed(entries):
        taken[entry.teacher] = taken.get(entry.teacher, 0) + 1
        if entry.teacher == OPERATOR or taken[entry.teacher] <= per_user:
            newest.setdefault(entry.identity, entry)
    return list(newest.values())[::-1]
