"""Find verdicts by a whole ID or address, through the table `history_keys`.

The SQL is plain, for the reason in location.py. Only whole numbers are written into it.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple
from zlib import crc32

from postlion.store.location import Location
from postlion.store.migrations import is_current
from postlion.store.records import HOUR, Record
from postlion.store.text import storable

END_OF_TIME = 2**63 - 1
_HOURS_IN_A_QUERY = 1000


class Page(NamedTuple):
    records: list[Record]  # Newest first.
    # Give it as `before` for the next page; None at the end. A short page may still have one.
    next_before: int | None


def first_key(history_id: int) -> int:
    """A key is the hour, followed by the 32-bit checksum of a name."""
    return history_id // HOUR << 32


def keys_of(records: Sequence[Record]) -> list[tuple[int, int]]:
    return [
        (hour | checksum, record.id)
        for record in records
        for hour in [first_key(record.id)]
        for checksum in set(map(crc32, record.names()))
    ]


def find(execute: Callable[[str], Any], name: str, limit: int, before: int = END_OF_TIME) -> Page:
    wanted = storable(name.strip().removeprefix("<").removesuffix(">")).lower().encode()
    oldest, newest = execute(
        f"SELECT (SELECT min(id) FROM history), (SELECT max(id) FROM history WHERE id < {before:d})"
    ).fetchone()
    hours = range(newest // HOUR, oldest // HOUR - 1, -1) if newest else range(0)
    found: list[Record] = []
    while hours and len(found) <= limit:
        keys = ",".join([str(hour << 32 | crc32(wanted)) for hour in hours[:_HOURS_IN_A_QUERY]])
        hours = hours[_HOURS_IN_A_QUERY:]
        rows = execute(
            "SELECT * FROM history WHERE id IN ("
            f"SELECT history_id FROM history_keys WHERE key IN ({keys}) "
            f"AND history_id < {before:d} ORDER BY key DESC, history_id DESC LIMIT {limit + 1:d}"
            ") ORDER BY id DESC"
        )
        found += map(Record._make, rows)
    page = as_page(found, limit)
    return page._replace(records=[record for record in page.records if wanted in record.names()])


def find_directly(location: Location, name: str, limit: int) -> Page | None:
    """None if the tables have yet to be made or migrated, which takes a Database."""
    if not location.exists():
        return Page([], None)
    with location.access(), closing(location.connect()) as connection:
        if not is_current(connection.execute, location.is_shared):
            return None
        return find(connection.execute, name, limit)


def as_page(records: list[Record], limit: int) -> Page:
    """Of up to one record more than the limit, which shows that there is a next page."""
    return Page(records[:limit], records[limit - 1].id if len(records) > limit else None)
