"""A time limit that is cheap to move: a new timer for each command would cost more than it does."""

import asyncio
from collections.abc import Callable


class Deadline:
    def __init__(self, loop: asyncio.AbstractEventLoop, on_expiry: Callable[[], None]) -> None:
        self._loop = loop
        self._on_expiry: Callable[[], None] | None = on_expiry
        self._due: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0

    def set(self, seconds: float) -> None:
        self._due = due = self._loop.time() + seconds
        if self._timer is None or due < self._timer_due:
            self._start_timer(due)

    def suspend(self) -> None:
        """Until the next `set`."""
        self._due = None

    def close(self) -> None:
        """For good. Letting go of the callback frees its owner without the garbage collector."""
        self._on_expiry = None
        if self._timer:
            self._timer.cancel()

    def _start_timer(self, due: float) -> None:
        if self._timer:
            self._timer.cancel()
        if self._on_expiry:
            self._timer, self._timer_due = self._loop.call_at(due, self._check), due

    def _check(self) -> None:
        self._timer = None
        if self._due is None or self._on_expiry is None:
            return
        if self._due > self._timer_due:
            self._start_timer(self._due)
        else:
            self._on_expiry()
