"""DNS look-ups through c-ares: cached, shared between messages, and under a deadline.

"No such record" is an empty answer. Anything else that goes wrong is None, and never evidence.
"""

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pycares
from pycares import errno

from postlion.filters.sender.options import DnsSettings

log = logging.getLogger(__name__)

Records = list[Any]  # Addresses and names as str, TXT as bytes, MX as (preference, name).

_CACHED_NAMES = 20_000
_LARGEST_CACHED = 4096  # Bytes of text, so that strangers' records cannot fill the memory.
_LONGEST_TTL, _ABSENCE_TTL, _FAILURE_TTL = 3600, 60, 2
_WARNING_INTERVAL = 60
_ABSENT = (errno.ARES_ENODATA, errno.ARES_ENOTFOUND, errno.ARES_EBADNAME)
# Once a resolver has proved quick, c-ares waits only 250 ms, and doubles that for each new try.
_TRIES = 6
_READERS: dict[str, tuple[type, Any]] = {
    "A": (pycares.ARecordData, lambda data: data.addr),
    "AAAA": (pycares.AAAARecordData, lambda data: data.addr),
    "MX": (pycares.MXRecordData, lambda data: (data.priority, data.exchange)),
    "PTR": (pycares.PTRRecordData, lambda data: data.dname),
    "TXT": (pycares.TXTRecordData, lambda data: data.data),
}


@dataclass(slots=True)
class _Entry:
    answer: "asyncio.Future[Records | None]"
    expires: float


class Resolver:
    def __init__(self, settings: DnsSettings, filter_timeout: float) -> None:
        self._servers = settings.servers
        # Slow DNS must end here, as no answer, before the chain gives up on the whole filter.
        self._timeout = min(settings.timeout, 0.8 * filter_timeout)
        self._channel: pycares.Channel | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._cache: OrderedDict[tuple[str, str], _Entry] = OrderedDict()
        self._next_warning = 0.0

    def begin(self) -> "Lookups":
        loop = asyncio.get_running_loop()
        if self._loop is not loop:
            # Made on first use, because its thread and its sockets would not survive a fork.
            self._channel = pycares.Channel(servers=self._servers or None, timeout=1, tries=_TRIES)
            self._loop = loop
            self._cache.clear()
        return Lookups(self, loop.time() + self._timeout)

    def ask(self, name: str, kind: str) -> "asyncio.Future[Records | None]":
        """Start the query, unless it is cached or under way. Never cancel the result."""
        loop = asyncio.get_running_loop()
        key = (name.lower().removesuffix("."), kind)
        entry = self._cache.pop(key, None)
        if entry is None or entry.expires < loop.time():
            entry = _Entry(loop.create_future(), loop.time() + self._timeout)
            if _is_askable(key[0]):
                self._send(key, entry)
            else:
                entry.answer.set_result([])
        self._cache[key] = entry
        if len(self._cache) > _CACHED_NAMES:
            self._cache.popitem(last=False)
        return entry.answer

    def _send(self, key: tuple[str, str], entry: _Entry) -> None:
        def on_answer(result: pycares.DNSResult | None, failure: int | None) -> None:
            with suppress(RuntimeError):  # A late answer may find the loop closed.
                loop = entry.answer.get_loop()
                loop.call_soon_threadsafe(self._settle, key, entry, result, failure)

        assert self._channel
        kind = getattr(pycares, f"QUERY_TYPE_{key[1]}")
        try:
            self._channel.query(key[0], kind, callback=on_answer)
        except pycares.AresError as refusal:
            self._settle(key, entry, None, refusal.args[0])

    def _settle(
        self,
        key: tuple[str, str],
        entry: _Entry,
        result: pycares.DNSResult | None,
        failure: int | None,
    ) -> None:
        now = entry.answer.get_loop().time()
        records: Records | None
        if result is not None:
            wanted, read = _READERS[key[1]]
            answer = result.answer
            records = [read(record.data) for record in answer if isinstance(record.data, wanted)]
            ttl = min([_LONGEST_TTL, *(record.ttl for record in answer)])
            if sum(map(len, records)) > _LARGEST_CACHED:
                self._cache.pop(key, None)
        elif failure in _ABSENT:
            records, ttl = [], _ABSENCE_TTL
        else:
            records, ttl = None, _FAILURE_TTL
            if now >= self._next_warning:
                self._next_warning = now + _WARNING_INTERVAL
                cause = errno.errorcode.get(failure or 0, failure)
                log.warning("a DNS look-up failed, and counts for nothing: %s", cause)
        entry.expires = now + ttl
        if not entry.answer.done():  # c-ares can report a refusal twice.
            entry.answer.set_result(records)


class Lookups:
    """One message's view of the resolver. Nothing waits past its deadline."""

    def __init__(self, resolver: Resolver, deadline: float) -> None:
        self._resolver = resolver
        self._deadline = deadline
        self._asked: dict[tuple[str, str], asyncio.Future[Records | None]] = {}

    def start(self, name: str, kind: str) -> "asyncio.Future[Records | None]":
        """Send a query early, so that it travels beside the others."""
        if (name, kind) not in self._asked:
            self._asked[name, kind] = self._resolver.ask(name, kind)
        return self._asked[name, kind]

    async def get(self, name: str, kind: str) -> Records | None:
        answer = self.start(name, kind)
        if not answer.done() and (left := self._deadline - answer.get_loop().time()) > 0:
            await asyncio.wait([answer], timeout=left)
        return answer.result() if answer.done() else None


def _is_askable(name: str) -> bool:
    is_plain = name.isascii() and name.isprintable() and "\\" not in name
    return is_plain and len(name) <= 253 and all(0 < len(label) < 64 for label in name.split("."))
