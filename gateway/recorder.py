"""Write a worker's history in batches, in a thread, and delete what has expired.

Mail never waits for this. While the database is slow or away, verdicts wait in memory up to a
limit. Beyond it they are dropped and counted; the log still has a line for each.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from postlion.gateway.metrics import HISTORY_DROPPED, STORE_ERRORS, Metrics
from postlion.store import retention
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.outage import OutageLog
from postlion.store.records import Record
from postlion.store.settings import StoreSettings

# Seconds between batches. A transaction costs as much as dozens of rows, so a busy worker waits.
PAUSE, BUSY_PAUSE, _BUSY_FROM = 1.0, 3.0, 50
RETENTION_PAUSE = 600
MOST_BYTES = 16 * 1024 * 1024  # Of waiting verdicts, and as much again of their bodies.
_RECORD_BYTES = 1000  # About what one takes in memory, beside its recipients and findings.


class Recorder:
    def __init__(self, database: Database, settings: StoreSettings, metrics: Metrics) -> None:
        self._database, self._settings, self._metrics = database, settings, metrics
        self._records: list[Record] = []
        self._bodies: dict[int, bytes] = {}
        self._record_bytes = self._body_bytes = 0
        self._thread = ThreadPoolExecutor(1, "history")
        self._outage = OutageLog("the history")
        self._may_be_written = False
        self._expiring: Iterator[None] | None = None
        self._next_retention = 0.0

    def add(self, record: Record, body: bytes | None) -> None:
        if self._record_bytes > MOST_BYTES:
            self._metrics.count(HISTORY_DROPPED)
            return
        self._records.append(record)
        self._record_bytes += _weight(record)
        if body is not None and self._body_bytes + len(body) <= MOST_BYTES:
            self._bodies[record.id] = body
            self._body_bytes += len(body)

    async def run(self, gather: Callable[[], None]) -> None:
        """`gather` adds the verdicts that have not been handed over yet."""
        pause = PAUSE
        while True:
            await asyncio.sleep(PAUSE / 10 if self._expiring else pause)
            gather()
            pause = BUSY_PAUSE if len(self._records) >= _BUSY_FROM else PAUSE
            if await self.write():
                await self._expire_some()

    async def write(self) -> bool:
        """Return whether all that was waiting is in the database."""
        if not self._records:
            return True
        batch, bodies = self._records[:], dict(self._bodies)
        batch_bytes = self._record_bytes
        is_retry, self._may_be_written = self._may_be_written, True
        add = History(self._database).add
        try:
            await asyncio.wrap_future(self._thread.submit(add, batch, bodies, is_retry))
        except Exception as error:
            self._failed(error)
            return False
        self._outage.worked()
        self._may_be_written = False
        del self._records[: len(batch)]
        self._record_bytes -= batch_bytes
        self._body_bytes -= sum(len(self._bodies.pop(key)) for key in bodies)
        return True

    async def _expire_some(self) -> None:
        if not self._expiring and time.monotonic() >= self._next_retention:
            self._next_retention = time.monotonic() + RETENTION_PAUSE
            self._expiring = retention.expire(self._database, self._settings, time.time())
        if not (steps := self._expiring):
            return
        try:
            if await asyncio.wrap_future(self._thread.submit(lambda: next(steps, True))):
                self._expiring = None
        except Exception as error:
            self._expiring = None
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        self._outage.failed(error)
        self._metrics.count(STORE_ERRORS)


def _weight(record: Record) -> int:
    return _RECORD_BYTES + len(record.recipient_lines) + len(record.packed_findings)
