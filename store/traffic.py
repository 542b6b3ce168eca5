"""Counts by the hour, kept as the history is written, so that a chart never reads the history."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from postlion.store.database import Database
from postlion.store.records import HOUR, Record
from postlion.store.schema import hourly_counts

BAND = 5  # Points of score. The outer bands also take all that lies beyond them.
LOWEST_BAND, HIGHEST_BAND = -30, 30
_columns = hourly_counts.c
_ADD = text(
    "INSERT INTO hourly_counts VALUES (:hour, :action, :score, :messages, :novel) "
    "ON CONFLICT (hour, action, score) DO UPDATE SET "
    "messages = hourly_counts.messages + excluded.messages, "
    "novel = hourly_counts.novel + excluded.novel"
)


class Hour(NamedTuple):
    start: int  # Seconds since 1970.
    actions: dict[str, int]  # Messages, by action.
    novel: int


def count(connection: Connection, records: Sequence[Record]) -> None:
    cells = [(r.id // HOUR, r.action, int(r.score // BAND), r.is_novel) for r in records]
    totals: dict[tuple[int, str, int], dict[str, int]] = {}
    for (hour, action, band, is_novel), messages in Counter(cells).items():
        cell = (hour, action, max(LOWEST_BAND, min(band * BAND, HIGHEST_BAND)))
        total = totals.setdefault(cell, {"messages": 0, "novel": 0})
        total["messages"] += messages
        total["novel"] += messages * is_novel
    # Sorted, so that two gateways lock the rows in the same order.
    rows = [{"hour": h, "action": a, "score": s} | totals[h, a, s] for h, a, s in sorted(totals)]
    if rows:
        connection.execute(_ADD, rows)


def by_hour(database: Database, since: float) -> list[Hour]:
    """Oldest first. Hours without mail are left out."""
    query = (
        select(
            _columns.hour, _columns.action, func.sum(_columns.messages), func.sum(_columns.novel)
        )
        .where(_columns.hour >= int(since // 3600))
        .group_by(_columns.hour, _columns.action)
    )
    actions: dict[int, dict[str, int]] = {}
    novel: Counter[int] = Counter()
    with database.reading() as connection:
        for hour, action, messages, novel_messages in connection.execute(query):
            actions.setdefault(hour, {})[action] = messages
            novel[hour] += novel_messages
    return [Hour(hour * 3600, actions[hour], novel[hour]) for hour in sorted(actions)]


def by_score(database: Database, since: float) -> dict[int, int]:
    """Each band's lower edge, in order, with its number of messages."""
    query = (
        select(_columns.score, func.sum(_columns.messages))
        .where(_columns.hour >= int(since // 3600))
        .group_by(_columns.score)
    )
    with database.reading() as connection:
        counted = {row[0]: row[1] for row in connection.execute(query)}
    return {edge: counted.get(edge, 0) for edge in range(LOWEST_BAND, HIGHEST_BAND + 1, BAND)}
