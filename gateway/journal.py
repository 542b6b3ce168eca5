"""Where each message's outcome goes: at once to the log, and later to the metrics and the history.

The later work is done for a few dozen messages at a time, which is far cheaper than singly.
"""

import asyncio
import logging
import math
from collections import Counter
from contextlib import suppress

from postlion.filters.chain import Chain
from postlion.filters.deep import CONTENT_MODELS
from postlion.gateway import metrics as names
from postlion.gateway.logs import log_outcome
from postlion.gateway.metrics import Metrics
from postlion.gateway.outcome import Outcome, is_novel, to_record
from postlion.gateway.recorder import PAUSE, Recorder
from postlion.gateway.settings import SiteSettings
from postlion.store.database import Database

log = logging.getLogger(__name__)

_BATCH_MESSAGES, _BATCH_BYTES = 32, 1024 * 1024  # A finding may hold on to its message.
_LAST_WRITE_SECONDS = 1.5
_DEEP_MODELS = CONTENT_MODELS[1:]


class Journal:
    def __init__(
        self, settings: SiteSettings, chain: Chain, database: Database, metrics: Metrics
    ) -> None:
        self._metrics = metrics
        self._recorder = Recorder(database, settings, metrics)
        self._records = settings.history.days > 0
        self._counts = settings.listen.metrics is not None
        self._filter_seconds = chain.time_filters() if self._counts else {}
        self._outcomes: list[Outcome] = []
        self._bytes = 0

    def note(self, outcome: Outcome) -> None:
        log_outcome(outcome)
        if self._records or self._counts:
            self._outcomes.append(outcome)
            self._bytes += outcome.size
            if len(self._outcomes) >= _BATCH_MESSAGES or self._bytes >= _BATCH_BYTES:
                self._take_outcomes()

    async def run(self) -> None:
        """Until cancelled, and then for one last write."""
        writing = asyncio.create_task(self._recorder.run(self._take_outcomes))
        try:
            while True:
                await asyncio.sleep(PAUSE)
                self.publish()
        finally:
            writing.cancel()
            self.publish()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._recorder.write(), _LAST_WRITE_SECONDS)

    def publish(self) -> None:
        self._take_outcomes()
        for name, seconds in self._filter_seconds.items():
            self._metrics.observe(names.FILTER_SECONDS, name, seconds)
        self._filter_seconds.clear()
        self._metrics.publish()

    def _take_outcomes(self) -> None:
        outcomes, self._outcomes, self._bytes = self._outcomes, [], 0
        try:
            if self._counts and outcomes:
                self._count(outcomes)
            for outcome in outcomes if self._records else ():
                # A row that the database refuses would hold up all that follow it.
                if outcome.verdict and math.isfinite(outcome.verdict.score):
                    self._recorder.add(to_record(outcome, outcome.verdict), outcome.body)
        except Exception:
            # The message in hand may have been delivered, so it must not be deferred.
            log.exception("cannot record verdicts")

    def _count(self, outcomes: list[Outcome]) -> None:
        count = self._metrics.count
        verdicts = [outcome.verdict for outcome in outcomes if outcome.verdict]
        for action, messages in Counter([verdict.action for verdict in verdicts]).items():
            count(names.MESSAGES, action.value, messages)
        count(names.MESSAGES, "skip", len(outcomes) - len(verdicts))
        count(names.NOVEL, by=sum(map(is_novel, verdicts)))
        for verdict in verdicts:
            went_deep = False
            for finding in verdict.findings:
                went_deep = went_deep or finding.filter in _DEEP_MODELS
                if finding.failed:
                    count(names.FILTER_FAILURES, finding.filter)
            if went_deep:
                count(names.DEEP)
        self._metrics.observe(names.SCORING_SECONDS, "", [o.seconds for o in outcomes if o.verdict])
