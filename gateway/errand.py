"""A job that the supervisor runs in a child process whenever it is due, one at a time."""

import logging
import os
import signal
import time
from collections.abc import Callable
from typing import NoReturn

from postlion import PostlionError

log = logging.getLogger(__name__)

Job = Callable[[], None]
_PAUSE_AFTER_FAILURE = 60


class Errand:
    def __init__(
        self, purpose: str, due: Callable[[], Job | None], detach: Callable[[], None]
    ) -> None:
        """`due` must be quick. `detach` lets go, in the child, of what is the parent's."""
        self._purpose, self._due, self._detach = purpose, due, detach
        self._pid = 0
        self._not_before = 0.0

    def tend(self) -> None:
        if self._pid:
            ended, status = os.waitpid(self._pid, os.WNOHANG)
            if not ended:
                return
            self._pid = 0
            self._not_before = time.monotonic() + (_PAUSE_AFTER_FAILURE if status else 0)
        try:
            if time.monotonic() >= self._not_before and (job := self._due()):
                self._pid = os.fork() or self._run(job)
        except OSError as error:
            log.error("cannot %s: %s", self._purpose, error)
            self._not_before = time.monotonic() + _PAUSE_AFTER_FAILURE

    def stop(self) -> None:
        """A job must be safe to cut short."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = 0

    def _run(self, job: Job) -> NoReturn:
        status = 1
        try:
            self._detach()
            job()
            status = 0
        except Exception as error:
            unforeseen = not isinstance(error, PostlionError | OSError)
            log.error("cannot %s: %s", self._purpose, error, exc_info=unforeseen)
        finally:
            os._exit(status)
