"""Group the stored spam into campaigns. It takes seconds, so a thread does it and no page waits."""

import logging
import threading
import time
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from postlion import PostlionError
from postlion.console.copies import Copies
from postlion.filters.settings import ChainSettings
from postlion.mail.message import Message

if TYPE_CHECKING:
    from postlion.train.campaigns.summary import Summary

log = logging.getLogger(__name__)

MOST_OF_A_KIND = 2_000  # Of reported, of held and of tagged mail.


class Grouped(NamedTuple):
    at: float
    summaries: "list[Summary]"
    error: str = ""


class Campaigns:
    def __init__(self, settings: ChainSettings, copies: Copies) -> None:
        self._settings, self._copies = settings, copies
        self._working = threading.Lock()
        self.latest: Grouped | None = None

    @property
    def is_working(self) -> bool:
        return self._working.locked()

    def start(self) -> None:
        if self._working.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        try:
            self.latest = Grouped(time.time(), self._group())
        except Exception as error:  # The page would otherwise wait for ever.
            log.error("cannot group the spam", exc_info=not isinstance(error, PostlionError))
            self.latest = Grouped(time.time(), [], str(error))
        finally:
            self._working.release()

    def _group(self) -> "list[Summary]":
        # Imported here, since scikit-learn doubles the console's memory.
        from postlion.train.campaigns import grouping, keeping
        from postlion.train.campaigns.specimens import Specimen
        from postlion.train.campaigns.summary import summarise

        good_mail, specimens = self._copies.good_mail(), {}
        for at, raw in self._copies.recent_spam(MOST_OF_A_KIND):
            message = Message(raw, self._settings.subject_tag)
            if message.identity not in good_mail:
                # A message that was both held and reported counts once.
                specimens[hash(raw)] = Specimen.of_message(message)._replace(
                    day=date.fromtimestamp(at)
                )
        if not specimens:
            return []
        network = keeping.load(self._settings.state_dir)
        return summarise(grouping.group(list(specimens.values()), network, None))
