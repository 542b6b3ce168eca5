"""Log when a repeated job starts to fail and when it works again, and not at every attempt."""

import logging

from postlion import PostlionError

log = logging.getLogger(__name__)


class OutageLog:
    def __init__(self, job: str) -> None:
        self._job = job
        self._cause = ""

    def failed(self, error: Exception) -> None:
        if repr(error) != self._cause:
            unforeseen = not isinstance(error, PostlionError | OSError)
            log.error("%s is held up: %s", self._job, error, exc_info=error if unforeseen else None)
        self._cause = repr(error)

    def worked(self) -> None:
        if self._cause:
            log.info("%s works again", self._job)
        self._cause = ""
