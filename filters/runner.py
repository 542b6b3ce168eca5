"""Run filters over a message: on the event loop, in a thread, or side by side.

A filter that raises, misses the deadline or finds the queue full gives a zero-point finding that
says so. Deferring the mail instead would repeat until it bounced.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from functools import partial
from time import perf_counter

from postlion.filters.pictured import with_picture_text
from postlion.filters.threads import BoundedThreads, QueueFullError
from postlion.filters.verdict import AnyFilter, AsyncFilter, Finding, ThreadFilter
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

log = logging.getLogger(__name__)

_Waiting = list[tuple[str, Awaitable[Finding | None]]]


class Runner:
    def __init__(self, timeout: float, queue_size: int) -> None:
        self._timeout = timeout
        self._thread = BoundedThreads("filter", 1, queue_size)  # There is a worker for each core.
        # Once set, it gains each filter's times, and whoever set it must keep emptying it.
        self.seconds: defaultdict[str, list[float]] | None = None

    async def run(
        self, filters: Sequence[AnyFilter], envelope: Envelope, message: Message
    ) -> list[Finding]:
        """The findings in the filters' order. Nothing is awaited unless a slow filter has work."""
        findings: list[Finding] = []
        waiting: _Waiting = []
        deadline = asyncio.get_running_loop().time() + self._timeout
        for step in filters:
            if waiting and not isinstance(step, AsyncFilter):
                findings += await self._collect(waiting, deadline)
            try:
                if isinstance(step, AsyncFilter):
                    waiting.append((step.name, step.check(envelope, message, tuple(findings))))
                elif not isinstance(step, ThreadFilter):
                    start = perf_counter()
                    if finding := step.check(envelope, message, findings):
                        findings.append(finding)
                    if self.seconds is not None:
                        self.seconds[step.name].append(perf_counter() - start)
                elif step.wants(envelope, message, findings):
                    job = self._in_thread(step, envelope, message, tuple(findings))
                    for finding in await self._collect([(step.name, job)], deadline):
                        findings.append(finding)
                        if finding.picture_text:
                            message = with_picture_text(message, finding.picture_text)
            except Exception as error:
                findings.append(_crashed(step.name, error))
        if waiting:
            findings += await self._collect(waiting, deadline)
        return findings

    async def _in_thread(
        self, step: ThreadFilter, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        try:
            return await self._thread.run(partial(step.check, envelope, message, earlier))
        except QueueFullError:
            return _gave_up(step.name, "its queue is full")

    async def _collect(self, waiting: _Waiting, deadline: float) -> list[Finding]:
        """Empties `waiting`."""
        answers = [self._answer(name, work, deadline) for name, work in waiting]
        waiting.clear()
        return [finding for finding in await asyncio.gather(*answers) if finding]

    async def _answer(
        self, name: str, work: Awaitable[Finding | None], deadline: float
    ) -> Finding | None:
        limit, start = asyncio.timeout_at(deadline), perf_counter()
        try:
            async with limit:
                return await work
        except Exception as error:
            if limit.expired():
                return _gave_up(name, f"timed out after {self._timeout:g} s")
            return _crashed(name, error)
        finally:
            if self.seconds is not None:
                self.seconds[name].append(perf_counter() - start)


def _gave_up(name: str, why: str) -> Finding:
    log.warning("filter %s gave no answer: %s", name, why)
    return Finding(name, 0.0, f"no answer: {why}", failed=True)


def _crashed(name: str, error: Exception) -> Finding:
    log.error("filter %s failed", name, exc_info=error)
    return Finding(name, 0.0, f"failed: {type(error).__name__}", failed=True)
