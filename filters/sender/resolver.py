"""DNS look-ups through c-ares: cached, shared between messages, and under a deadline.

"No such record" is an empty answer. Anything else that goes wrong is None, and never evidence.
"""

import asyncio
import logging
import re
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import pycares
from pycares import errno

from postlion.filters.sender import odd_names
from postlion.filters.sender.channel import Channel
from postlion.filters.sender.options import DnsSettings

log = logging.getLogger(__name__)

Records = list[Any]  # Addresses and names as str, TXT as bytes, MX as (preference, name).

_HOST_NAME = re.compile(r"[a-z0-9_.-]+")
_CACHED_NAMES = 20_000
_LARGEST_CACHED = 4096  # Bytes of text, so that strangers' records cannot fill the memory.
_LONGEST_TTL, _ABSENCE_TTL, _FAILURE_TTL = 3600, 60, 2
_WARNING_INTERVAL = 60
_ABSENT = (errno.ARES_ENODATA, errno.ARES_ENOTFOUND)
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
    task: "asyncio.Task[None] | None" = None  # Held, because the loop would let it go.


class Resolver:
    def __init__(self, settings: DnsSettings, filter_timeout: float) -> None:
        self._servers = settings.servers
        # Slow DNS must end here, as no answer, before the chain gives up on the whole filter.
        self._timeout = min(settings.timeout, 0.8 * filter_timeout)
        self._channel: Channel | None = None
        self._cache: OrderedDict[tuple[str, str], _Entry] = OrderedDict()
        self._next_warning = 0.0

    def begin(self) -> "Lookups":
        loop = asyncio.get_running_loop()
        if self._channel is None or self._channel.loop is not loop:
            self._channel = Channel(self._servers)  # On first use, which is after the fork.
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
        channel = self._channel
        assert channel
        name, kind = key
        if _HOST_NAME.fullmatch(name):
            channel.query(name, kind, lambda *got: self._settle(key, entry, *_read(kind, *got)))
        else:
            entry.task = channel.loop.create_task(self._send_odd_name(key, entry, channel.servers))

    async def _send_odd_name(self, key: tuple[str, str], entry: _Entry, servers: list[str]) -> None:
        records = await odd_names.look_up(*key, servers, self._timeout)
        self._settle(key, entry, records, _FAILURE_TTL)

    def _settle(
        self, key: tuple[str, str], entry: _Entry, records: Records | None, ttl: float
    ) -> None:
        now = entry.answer.get_loop().time()
        if records is None and now >= self._next_warning:
            self._next_warning = now + _WARNING_INTERVAL
            log.warning("a DNS look-up failed, and counts for nothing; if many do, check `dns`")
        if records and len(repr(records)) > _LARGEST_CACHED:
            self._cache.pop(key, None)
        entry.expires = now + ttl
        if not entry.answer.done():  # c-ares may report one refusal both ways.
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


def _read(
    kind: str, result: pycares.DNSResult | None, failure: int | None
) -> tuple[Records | None, float]:
    """The records, and for how many seconds to keep them."""
    if result is None:
        return ([], _ABSENCE_TTL) if failure in _ABSENT else (None, _FAILURE_TTL)
    wanted, read = _READERS[kind]
    records = [read(record.data) for record in result.answer if isinstance(record.data, wanted)]
    return records, min([_LONGEST_TTL, *(record.ttl for record in result.answer)])


def _is_askable(name: str) -> bool:
    is_plain = name.isascii() and name.isprintable()
    return is_plain and len(name) <= 253 and all(0 < len(label) < 64 for label in name.split("."))
