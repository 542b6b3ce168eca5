"""Which held mail a recipient has been told of. Several gateways may send digests at once."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import delete, select, update

from postlion.store.console_schema import announcements
from postlion.store.database import Database, upsert
from postlion.store.quarantine import CLAIM_SECONDS, Held, Quarantine
from postlion.store.schema import quarantine

_told = announcements.c
_MOST_READ = 10_000


class Announcements:
    def __init__(self, database: Database) -> None:
        self._database = database

    def news_for(self, address: str, again: bool = False) -> list[Held]:
        held = Quarantine(self._database).entries(address, _MOST_READ)
        is_settled = _told.retry_at.is_(None) | (_told.retry_at > time.time())
        query = select(_told.quarantine_id).where(_told.address == address, is_settled)
        with self._database.reading() as connection:
            known = set() if again else set(connection.scalars(query))
        return [entry for entry in held if entry.id not in known]

    def claim(self, address: str, held: Sequence[Held], again: bool = False) -> list[Held]:
        """Those that nobody else is announcing. `settle` must follow."""
        now = time.time()
        claim = {"retry_at": now + CLAIM_SECONDS}
        ids = sorted(entry.id for entry in held)  # Two gateways lock the rows in the same order.
        with self._database.transaction() as connection:
            new = upsert(connection, announcements).values(
                [{"quarantine_id": held_id, "address": address, **claim} for held_id in ids]
            )
            statement = new.on_conflict_do_update(
                index_elements=["quarantine_id", "address"],
                set_=claim,
                where=None if again else _told.retry_at <= now,
            )
            won = set(connection.scalars(statement.returning(_told.quarantine_id)))
        return [entry for entry in held if entry.id in won]

    def settle(self, address: str, held_ids: Collection[str], was_sent: bool) -> None:
        rows = update(announcements).where(
            _told.address == address, _told.quarantine_id.in_(held_ids)
        )
        with self._database.transaction() as connection:
            connection.execute(rows.values(retry_at=None if was_sent else 0))

    def forget_departed(self) -> None:
        is_gone = _told.quarantine_id.not_in(select(quarantine.c.id))
        with self._database.transaction() as connection:
            connection.execute(delete(announcements).where(is_gone))
