"""Threads for work that would block the event loop, behind a queue of bounded length."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import BoundedSemaphore
from typing import TypeVar

T = TypeVar("T")


class QueueFullError(Exception):
    """As many jobs as allowed are waiting already."""


class BoundedThreads:
    """A thread starts with its first job, which is after the fork."""

    def __init__(self, name: str, threads: int, places: int) -> None:
        self._threads = ThreadPoolExecutor(threads, name)
        self._places = BoundedSemaphore(places)

    async def run(self, job: Callable[[], T]) -> T | None:
        """If the caller gives up before the job's turn, the job is skipped."""
        if not self._places.acquire(blocking=False):
            raise QueueFullError
        abandoned = False

        def work() -> T | None:
            try:
                return None if abandoned else job()
            finally:
                self._places.release()

        # A job is never cancelled: it holds its message, and so its place, until a thread has
        # passed it.
        try:
            return await asyncio.shield(asyncio.wrap_future(self._threads.submit(work)))
        finally:
            abandoned = True
