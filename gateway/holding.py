"""Put mail into the quarantine, the one use of the database that a message waits for."""

import asyncio
import logging
from functools import partial

from postlion import PostlionError
from postlion.filters.threads import BoundedThreads, QueueFullError
from postlion.filters.verdict import Verdict
from postlion.gateway.metrics import DEFERRALS, STORE_ERRORS, Metrics
from postlion.gateway.outcome import Outcome, to_record
from postlion.mail.message import Message
from postlion.store.database import Database
from postlion.store.quarantine import Quarantine

log = logging.getLogger(__name__)

QUARANTINE_DOWN = "451 4.3.0 Cannot store the message, try again later"
PATIENCE = 10  # Seconds. Well under Postfix's shortest time-out for a filter.
_THREADS = 2
_MOST_WAITING = 100  # Postfix's default process limit.


class Holder:
    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._quarantine, self._metrics = Quarantine(database), metrics
        self._threads = BoundedThreads("quarantine", _THREADS, _MOST_WAITING)

    async def hold(self, outcome: Outcome, verdict: Verdict, message: Message) -> None:
        """Give the outcome its reply, or take its verdict away if this is our own release."""
        try:
            held_id = await self._store(outcome, verdict, message)
        except PostlionError as error:
            log.warning("deferring mail for the quarantine: %s", error)
            self._metrics.count(DEFERRALS, "quarantine")
            self._metrics.count(STORE_ERRORS)
            outcome.reply = QUARANTINE_DOWN
            return
        if held_id is None:
            outcome.verdict = None
        else:
            outcome.quarantine_id, outcome.body = held_id, None
            outcome.reply = f"250 2.0.0 Ok: held as {held_id}"

    async def _store(self, outcome: Outcome, verdict: Verdict, message: Message) -> str | None:
        arguments = to_record(outcome, verdict), outcome.envelope, message.identity, message.raw
        try:
            async with asyncio.timeout(PATIENCE):
                return await self._threads.run(partial(self._quarantine.hold, *arguments))
        except TimeoutError:
            raise PostlionError(f"the database took over {PATIENCE} s") from None
        except QueueFullError:
            raise PostlionError("too much mail is waiting for the database") from None
