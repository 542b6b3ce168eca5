"""Keep a gateway's state_dir in step with the shared store. Workers watch only that folder."""

import os
import time
from collections.abc import Callable

from postlion.filters.settings import ChainSettings
from postlion.store import markers
from postlion.store.database import Database
from postlion.store.outage import OutageLog
from postlion.store.shared_models import SharedModels
from postlion.train.corrections import Teacher

PAUSE = 1.0


class Follower:
    def __init__(self, settings: ChainSettings) -> None:
        self._settings = settings
        self._followed: markers.Markers | None = None
        self._outage = OutageLog("following the shared store")

    def catch_up(self, database: Database) -> bool:
        """On failure log it and return False. The gateway goes on with what it has."""
        try:
            with database.reading() as connection:
                latest = markers.read(connection)
            if latest != self._followed:
                SharedModels(database).fetch()
                Teacher(self._settings).compile()
                self._followed = latest
        except Exception as error:
            self._outage.failed(error)
            return False
        self._outage.worked()
        return True

    def follow(self, parent: int, on_failure: Callable[[], None]) -> None:
        """For as long as that process is this one's parent."""
        database = Database(self._settings, keep_open=True)
        while os.getppid() == parent:
            if not self.catch_up(database):
                on_failure()
            time.sleep(PAUSE)
